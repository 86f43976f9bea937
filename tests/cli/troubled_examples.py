"""Runs each example of the manual with its tools killed, its sources lost and its input cut."""
import argparse
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from manual import blocks, make_sample_files

WRITERS = ("sfpack", "sfrm", "sfmv", "sfcompact", "sfcopy", "sfdedup", "sfstream", "sfcheck")
CUT = "{ head -c 7; cat >/dev/null; }"


def digests_beneath(*folders):
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    return {hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def with_kills(script, step):
    calls = "fsync,fdatasync"
    tracer = f"strace -f -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={step}"
    functions = "".join(f'{tool}() {{ {tracer} {shutil.which(tool)} "$@"; }}\n' for tool in WRITERS)
    first, rest = script.split("\n", 1)
    # The first line makes the store. It runs again, so that the later ones have something to be killed in.
    return f"export ASAN_OPTIONS=detect_leaks=0\n{functions}{first}\ncommand {first}\n{rest}"


def with_sources_lost(script):
    first, rest = script.split("\n", 1)
    return f"{first}\nmkdir lost; mv photos inbox lost\n{first}\n{rest}"


def with_input_cut(script):
    piped = re.sub(r"(?<!\|)\|(\s+(sf|tar ))", lambda match: f"| {CUT} |{match[1]}", script)
    return re.sub(r" < (\S+)", lambda match: f" < <({CUT} <{match[1]})", piped)


def run_and_inspect(script):
    """Returns what the script said. No tool crashes, no store is harmed, and no content is lost or made up."""
    os.chdir(tempfile.mkdtemp(dir=os.environ["PWD"]))
    make_sample_files()
    originals = digests_beneath("photos", "inbox")
    report_failures = "trap 'echo \"status $?\" >&2' ERR\n"
    said = subprocess.run(
        ["bash", "-o", "pipefail", "-c", report_failures + script],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ).stderr
    assert not re.search(r"status (134|135|139)", said), (script, said)
    on_disk, stored = digests_beneath("photos", "inbox", "lost"), set()
    for bundle in Path().glob("*.sf"):
        sums = subprocess.run(["sfcat", bundle, "--sha256"], capture_output=True, text=True).stdout
        stored |= {line[:64] for line in sums.splitlines()}
        does_harm = "rm photos.sf.data" in script
        assert does_harm or subprocess.run(["sfcheck", bundle, "-q"]).returncode == 0, (script, said)
    assert originals <= on_disk | stored and stored <= originals | on_disk, (script, said)
    return said


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--kind", default="sh", help="the examples that are marked so")
    options = parser.parse_args()
    examples = [script for page in options.pages for script in blocks(page, options.kind)]
    # The other tests of the cluster jobs use fewer than 500.
    examples = [script for script in examples if script.startswith("sfpack")]
    killed = [run_and_inspect(with_kills(script, step)) for script in examples for step in (1, 3)]
    assert any("status 137" in said for said in killed)
    for script in examples:
        assert "photos" in run_and_inspect(with_sources_lost(script)), script
        if with_input_cut(script) != script:
            assert "status" in run_and_inspect(with_input_cut(script)), script


if __name__ == "__main__":
    main()
