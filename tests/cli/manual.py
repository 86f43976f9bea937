"""Checks the manual against the tools, in the working directory."""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FLAG = r"(?<![\w-])(--[a-z][a-z0-9-]*|-[A-Za-z0])\b"
EVERYWHERE = {"-h", "--help", "--help-all", "--version"}


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```$", page.read_text(), re.M | re.S)


def make_sample_files():
    names = [f"photos/train/{number}.jpg" for number in range(40)] + [
        "photos/train/cats/1.jpg",
        "photos/train/dogs/1.jpg",
        "inbox/a.log",
    ]
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)
    Path("photos/test").mkdir()
    Path("photos/test/leak.jpg").write_text(names[0])
    Path("photos/notes.txt").write_text("the same line again\n" * 100)


def crontab_script(table):
    """The jobs one after another. The crontab's own PATH is that of installed tools."""
    assert table.startswith("PATH=")
    return re.sub(r"^(\S+ +){5}", "", table.split("\n", 1)[1], flags=re.M)


def print_recipe(pages, heading):
    section = pages[0].read_text().split(f"## {heading}")[1]
    kind, script = re.search(r"^```(\w+).*?\n(.*?)^```$", section, re.M | re.S).groups()
    print(crontab_script(script) if kind == "crontab" else script)


def check_examples(pages, needing):
    scripts = [script for page in pages for script in blocks(page, f"sh {needing}" if needing else "sh")]
    if not needing:
        scripts += [crontab_script(table) for page in pages for table in blocks(page, "crontab")]
    assert scripts
    for script in scripts:
        os.chdir(tempfile.mkdtemp(dir=os.environ["PWD"]))
        make_sample_files()
        assert (
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], stdout=subprocess.DEVNULL).returncode
            == 0
        ), script


def check_flags(pages, _):
    for page in pages:
        tool, text = page.name.split(".")[0], page.read_text()
        sections = {(tool,): text}
        if tool == "sfstream":
            sections = {
                (tool, name): body for name, body in re.findall(r"^## (\w+)\n(.*?)(?=^#)", text, re.M | re.S)
            }
            assert [name for _, name in sections] == output_of(tool, "--complete", "").split()
        for command, section in sections.items():
            assert output_of(*command, "--help").count("\n") <= 40, command
            usage, examples = output_of(*command, "--help-all").split("Examples:")
            helped = {
                flag
                for line in re.findall(r"^ {2,6}(-\S+(?: --\S+)?)", usage, re.M)
                for flag in re.findall(FLAG, line)
            }
            documented = {
                flag for term in re.findall(r"^(`.*)\n: ", section, re.M) for flag in re.findall(FLAG, term)
            }
            documented -= {"--list", "--writable"} - helped
            assert (
                helped
                == documented | EVERYWHERE
                == set(output_of(tool, "--complete", *command[1:], "-").split())
            ), (command, helped ^ (documented | EVERYWHERE))
            assert " ".join(command) in examples and output_of(*command, "--version").startswith(
                f"{tool} (sftools) "
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["examples", "flags", "recipe"])
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--needing", help="run the examples that are marked as needing this")
    parser.add_argument("--heading", help="for recipe: print the script under the heading that starts so")
    options = parser.parse_args()
    if options.check == "recipe":
        sys.exit(print_recipe(options.pages, options.heading))
    sys.exit(globals()[f"check_{options.check}"](options.pages, options.needing))
