"""Runs the tools on damaged copies of a store. Each must end, soon, with one of the documented statuses."""
import argparse
import random
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

COMMANDS = [
    "sfls m.sf -Rl",
    "sfls m.sf --tree",
    "sfls m.sf --du",
    "sfls m.sf --stats",
    "sfls m.sf --history",
    "sfls m.sf --diff v1",
    "sfls m.sf -R --locate --json",
    "sfcat m.sf --tar",
    "sfcat m.sf text large --range 0:1M",
    "sfcat m.sf --extract m.out",
    "sfstream export m.sf",
    "sfstream export m.sf --merged",
    "sfdedup m.sf --list",
    "sfcheck m.sf",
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


def limit_output():
    # A sparse file may claim any size, and its zeros are then the right output.
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 26, 1 << 26))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    faults = 0
    for _ in range(options.rounds):
        subprocess.run(["rm", "-rf", "m.sf", "m.sf-journal", "m.sf.data", "m.out"], check=True)
        shutil.copy(options.bundle, "m.sf")
        shutil.copytree(options.bundle + ".data", "m.sf.data")
        harm = mangle(Path("m.sf"), chance)
        for command in COMMANDS:
            with open("m.stdout", "wb") as output:
                done = subprocess.run(
                    ["timeout", "20", *command.split()],
                    stdout=output,
                    stderr=subprocess.PIPE,
                    preexec_fn=limit_output,
                )
            if done.returncode not in (0, 1, 3, 4) or any(
                sign in done.stderr for sign in (b"Sanitizer", b"runtime error", b"out of memory", b"_M_")
            ):
                print(f"{harm}: {command}: status {done.returncode}: {done.stderr[-400:]!r}")
                faults += 1
    raise SystemExit(faults > 0)


main()
