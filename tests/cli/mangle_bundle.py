"""Runs the tools on copies of a store whose bundle is damaged.

- Each must end, soon, with one of the documented statuses.
- If a reader ends with 0 and gives anything else than for the sound store, sfcheck must not end with 0.
- A reader that ends with 0 must give the bytes that were packed, unless the damage is to `content_layout`.
- No writer may leave wrong bytes that sfcheck does not find, or put them into the log.
"""
import argparse
import contextlib
import functools
import hashlib
import io
import os
import random
import re
import resource
import shutil
import sqlite3
import subprocess
import tarfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

READERS = [
    "sfls m.sf -Rl",
    "sfls m.sf --tree",
    "sfls m.sf --du",
    "sfls m.sf --stats",
    "sfls m.sf --history",
    "sfls m.sf --diff v1",
    "sfls m.sf -R --locate --json",
    "sfcat m.sf --tar",
    "sfcat m.sf --tar --at v1",
    "sfcat m.sf text large --range 0:1M",
    "sfcat m.sf --extract m.out",
    "sfstream export m.sf",
    "sfstream export m.sf --merged",
    "sfdedup m.sf --list",
]
WRITERS = [
    "sfpack m.sf src",
    "sfmv m.sf dir moved",
    "sfstream rollback m.sf v1",
    "sfdedup m.sf",
    "sfrm m.sf -rf .",
    "sfcompact m.sf --keep 0",
]
VALUES = [
    None,
    0,
    1,
    -1,
    2**31,
    2**40,
    2**62,
    2**63 - 1,
    -(2**63),
    1.5,
    "",
    "..",
    "/",
    "a//b",
    "dir/../../x",
    b"\xff" * 9,
    b"\0",
]
SIGNS_OF_A_CRASH = (b"Sanitizer", b"runtime error", b"out of memory", b"_M_")
LARGEST_OUTPUT = 1 << 26
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n AS name, n AS txn FROM r"


def mangle(path, chance):
    if chance.random() < 0.3:
        data = bytearray(path.read_bytes())
        used = [at for at in range(100, len(data)) if data[at]]
        for at in chance.sample(used, 5):
            data[at] = chance.randrange(256)
        path.write_bytes(data)
        return "flipped bytes"
    with sqlite3.connect(path) as db:
        if chance.random() < 0.05:
            db.executescript(f"DROP TABLE tags; CREATE VIEW tags AS {ENDLESS}")
            return "an endless view"
        tables = [
            name
            for name, in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
            if db.execute(f"SELECT count(*) FROM {name}").fetchone()[0]
        ]
        table = chance.choice(tables + ["nodes"] * 4)
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})") if row[1] != "data"]
        column, value = chance.choice(columns), chance.choice(VALUES)
        old = chance.choice(db.execute(f"SELECT hex({column}) FROM {table}").fetchall())[0]
        try:
            db.execute(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE hex({column}) = ?", (value, old))
        except sqlite3.IntegrityError:
            return "nothing"
    return f"{table}.{column} = {value!r}"


def content_layout(path):
    """What says how long each file is, and which chunks lie where in it.

    Rows have no checksum, so a reader believes these, and takes a lost extent for a hole. Only sfcheck can tell.
    """
    queries = [
        "SELECT mode >> 12, quote(size), quote(content) FROM nodes JOIN attributes a ON a.id = attributes",
        "SELECT quote(list), quote(offset), quote(chunk) FROM extents",
    ]
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.text_factory = bytes
        try:
            return [Counter(db.execute(query)) for query in queries]
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return None


def digest(file, size):
    return (size, hashlib.sha256(file.read()).hexdigest() if size <= LARGEST_OUTPUT else "too large")


@functools.lru_cache(maxsize=6)
def files_in_tar(archive):
    files = {}
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        for member in members:
            if member.isfile():
                files[member.name] = digest(members.extractfile(member), member.size)
            elif member.islnk():
                files[member.name] = files.get(member.linkname)
    return files


def extracted():
    """Returns the contents of the files in m.out, and the metadata of all that is there."""
    files, metadata = {}, {}
    for path in Path("m.out").rglob("*"):
        name, status = str(path.relative_to("m.out")), path.lstat()
        metadata[name] = [status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns, status.st_nlink]
        if path.is_symlink():
            metadata[name].append(os.readlink(path))
            continue
        metadata[name] += [(key, os.getxattr(path, key)) for key in sorted(os.listxattr(path))]
        path.chmod(0o700)
        if path.is_file():
            with path.open("rb") as file:
                files[name] = digest(file, status.st_size)
    return files, metadata


class Result(NamedTuple):
    """What a command that ended with 0 gave."""

    output: bytes
    files: dict
    metadata: dict


class Trial:
    """Runs commands on m.sf, a new copy of the store, and gathers the faults."""

    def __init__(self, bundle):
        subprocess.run(["rm", "-rf", "m.sf", "m.sf-journal", "m.sf.data", "m.out", "rebuilt.sf"], check=True)
        shutil.copy(bundle, "m.sf")
        shutil.copytree(bundle + ".data", "m.sf.data")
        self.faults = []

    def run(self, command):
        """Returns nothing if the command says that it failed."""
        with open("m.stdout", "wb") as output:
            done = subprocess.run(["timeout", "20", *command.split()], stdout=output, stderr=subprocess.PIPE)
        if done.returncode not in (0, 1, 3, 4) or any(sign in done.stderr for sign in SIGNS_OF_A_CRASH):
            self.faults.append(f"{command}: status {done.returncode}: {done.stderr[-400:]!r}")
        if done.returncode != 0:
            return None
        output = Path("m.stdout").read_bytes()
        if "--extract" in command:
            return Result(output, *extracted())
        if "--tar" in command:
            return Result(output, files_in_tar(output), {})
        if command.startswith("sfcat"):
            return Result(output, {command: digest(io.BytesIO(output), len(output))}, {})
        return Result(output, {}, {})


def wrong_files(result, packed):
    """Names the files whose bytes were not packed under that name. A name that was mangled may have any file's."""

    def is_right(name, content):
        first_name = re.sub("^moved/", "dir/", name.removeprefix("src/"))
        return content == packed[first_name] if first_name in packed else content in packed.values()

    return [name for name, content in result.files.items() if not is_right(name, content)] if result else []


def try_readers(trial, sound, packed, may_misread):
    is_called_sound = trial.run("sfcheck m.sf")
    for command, expected in sound.items():
        result = trial.run(command)
        if is_called_sound and result and result != expected:
            trial.faults.append(f"{command}: gives something else with status 0, and sfcheck finds nothing")
        if not may_misread and (wrong := wrong_files(result, packed)):
            trial.faults.append(f"{command}: gives wrong bytes with status 0 for {wrong}")


def try_writers(trial, packed):
    for command in WRITERS:
        trial.run(command)
        wrong = wrong_files(trial.run("sfcat m.sf --tar"), packed)
        if wrong and trial.run("sfcheck m.sf"):
            trial.faults.append(f"{command}: leaves wrong bytes in {wrong}, and sfcheck finds nothing")
        # Before the rollback takes back what was written so far, and at the end.
        if command.startswith(("sfmv", "sfcompact")):
            try_log(trial, packed, command)


def try_log(trial, packed, last_writer):
    """The log was sound, and a user falls back on it. No writer may carry the bundle's damage into it."""
    Path("rebuilt.sf").unlink(missing_ok=True)
    if not trial.run("sfcheck rebuilt.sf --rebuild --data m.sf.data"):
        return
    for reader in ("sfcat rebuilt.sf --tar", "sfcat rebuilt.sf --tar --at v1"):
        if wrong := wrong_files(trial.run(reader), packed):
            trial.faults.append(f"{reader}: gives wrong bytes with status 0 for {wrong}, after {last_writer}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", help="of a store with a tag v1, packed from src")
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    # For the tools to inherit. A sparse file may claim any size, so its zeros could fill the disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_OUTPUT, LARGEST_OUTPUT))
    untouched = Trial(options.bundle)
    sound = {command: untouched.run(command) for command in READERS}
    assert all(sound.values()), [command for command in READERS if not sound[command]]
    packed = {name: content for result in sound.values() for name, content in result.files.items()}
    assert {"large", "text", "dir/small"} <= packed.keys()
    faults = 0
    for _ in range(options.rounds):
        trial = Trial(options.bundle)
        harm = mangle(Path("m.sf"), chance)
        try_readers(
            trial, sound, packed, may_misread=content_layout("m.sf") != content_layout(options.bundle)
        )
        try_writers(trial, packed)
        for fault in trial.faults:
            print(f"{harm}: {fault}", flush=True)
        faults += len(trial.faults)
    raise SystemExit(faults > 0)


if __name__ == "__main__":
    main()
