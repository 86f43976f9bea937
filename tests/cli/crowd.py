"""Runs eight writers, two readers and a compactor on one store, in the working directory."""
import argparse
import hashlib
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def run(*command, stdin=b""):
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, (command, done.returncode, done.stderr)
    return done.stdout


def content_of(name):
    # Writers share contents, so that they deduplicate against what others remove.
    return hashlib.shake_128(name.rsplit("/", 1)[-1].encode()).digest(4000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, required=True, help="at least 2")
    parser.add_argument("--data", help="give everyone a bundle of their own, for this data location")
    options = parser.parse_args()
    finished, has_read, has_compacted = threading.Event(), threading.Event(), threading.Event()
    acknowledged = []

    def store(user):
        return [f"{user}.sf", "--data", options.data] if options.data else ["s.sf"]

    def write(user):
        for turn in range(options.rounds):
            # Or the writers could be done before anyone had run beside them.
            if turn == options.rounds - 1:
                assert has_read.wait(120) and has_compacted.wait(120), "a reader or the compactor is stuck"
            names = [
                f"{user}/{turn}/{kind}{(turn + user) % 5}-{at}"
                for kind in ("keep", "drop")
                for at in range(3)
            ]
            for name in names:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(content_of(name))
            run("sfpack", *store(user), *names)
            run("sfrm", *store(user), *names[3:])
            acknowledged.extend(names[:3])

    def verify(user, names):
        done = subprocess.run(
            ["sfcat", *store(user), "-T", "-"], input="\n".join(names).encode(), capture_output=True
        )
        if not (done.returncode == 3 and b"expired" in done.stderr and not finished.is_set()):
            assert done.returncode == 0 and done.stdout == b"".join(map(content_of, names)), done.stderr
            if names:
                has_read.set()

    def read(user):
        while not finished.is_set():
            due = set(acknowledged)
            run("sfstream", "pull", *store(user))
            listed = subprocess.run(
                ["sfls", *store(user), "-R", "--glob", "keep*"], capture_output=True, text=True
            )
            assert listed.returncode == 0 or "expired" in listed.stderr, listed.stderr
            assert listed.returncode != 0 or due <= set(listed.stdout.split()), "a reader misses a commit"
            verify(user, listed.stdout.split())

    def compact():
        while not finished.wait(0.05):
            run("sfcompact", *store("compactor"), "--keep", "0")
            has_compacted.set()

    run("sfpack", *store("compactor"), "-T", "/dev/null")
    with ThreadPoolExecutor(11) as pool:
        others = [pool.submit(read, "reader1"), pool.submit(read, "reader2"), pool.submit(compact)]
        try:
            list(pool.map(write, range(8)))
        finally:
            finished.set()
            for other in others:
                other.result()
    run("sfstream", "pull", *store("last"))
    assert run("sfls", *store("last"), "-R", "--type", "f").decode().split() == sorted(acknowledged)
    verify("last", acknowledged)
    run("sfcheck", *store("last"))


main()
