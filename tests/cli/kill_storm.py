"""Kills the tools at random moments, in the working directory, and checks after each kill that nothing is lost."""
import argparse
import contextlib
import io
import random
import shutil
import sqlite3
import subprocess
import tarfile
import time
from collections import Counter
from pathlib import Path

LONG_OPTIONS = ("--recompress", "--purge", "--upgrade")
MUST_BE_KILLED = {"sfpack", "sfcompact", "sfdedup", "sfcheck", "sfcopy", *LONG_OPTIONS}
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1.tar.gz"


def stored_files(*version, store="s.sf"):
    archive = subprocess.run(["sfcat", store, "--tar", *version], check=True, stdout=subprocess.PIPE).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        return {member.name: members.extractfile(member).read() for member in members if member.isfile()}


class Storm:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kills = Counter()
        self.durations = {}
        self.files = {}
        self.serial = 0

    def produce(self):
        self.serial += 1
        folder = Path(f"inbox/d{self.serial}")
        folder.mkdir(parents=True)
        for number in range(self.random.randrange(1, 40)):
            size = self.random.choice([0, 300, 300, 9000, 9000, 200_000])
            content = random.Random(self.random.randrange(30)).randbytes(size)
            if self.random.random() < 0.3:
                content = content[:-8] + self.random.randbytes(8)
            (folder / str(number)).write_bytes(content)
            self.files[f"d{self.serial}/{number}"] = content

    def attempt(self, command):
        """Returns whether the command finished before it was killed."""
        job = next((word for word in command if word in LONG_OPTIONS), command[0])
        started = time.monotonic()
        process = subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL if job in ("--purge", "--upgrade") else None,
        )
        if job in self.durations:
            time.sleep(self.random.uniform(0, 1.1 * self.durations[job]))
            process.kill()
        # A purge says so if other files have the same content.
        assert process.wait() in (0, -9) or (job, process.returncode) == ("--purge", 1), command
        if process.returncode >= 0:
            self.durations[job] = min(time.monotonic() - started, self.durations.get(job, 60))
        else:
            self.kills[job] += 1
            self.durations[job] *= 1.05
        return process.returncode >= 0

    def upgrade(self):
        shutil.rmtree("old", ignore_errors=True)
        Path("old").mkdir()
        subprocess.run(["tar", "-xf", FORMAT_1, "-C", "old"], check=True)

        def versions():
            return [stored_files("--at", tag, store="old/store.sf") for tag in ("v1", "v2")]

        before = versions()
        finished = False
        while not finished:
            finished = self.attempt(["sfcompact", "old/store.sf", "--upgrade"])
            assert versions() == before
            subprocess.run(["sfstream", "pull", "old/store.sf"], check=True)
            subprocess.run(["sfcheck", "old/store.sf", "-q"], check=True)
        with contextlib.closing(sqlite3.connect("old/store.sf")) as bundle:
            assert bundle.execute("PRAGMA user_version").fetchone() == (2,)

    def step(self):
        if self.random.random() < 0.1:
            return self.upgrade()
        before = dict(self.files)
        folders = sorted(
            {name.split("/")[0] for name in stored_files()} - {path.parent.name for path in self.waiting()}
        )
        kind = self.random.choice(
            ["pack", "pack", "change", "compact", "compact", "dedup", "rebuild", "copy"]
        )
        if kind == "pack" and len(folders) > 8:
            kind = "change"
        if kind == "pack":
            self.produce()
            before = dict(self.files)
            flags = self.random.choice([[], ["--no-dedup"]])
            command = [
                "sfpack",
                "s.sf",
                "-C",
                "inbox",
                ".",
                "--remove-source",
                "--aggregate-size",
                "256K",
                *flags,
            ]
        elif kind == "change" and folders:
            self.serial += 1
            old, new = self.random.choice(folders), f"d{self.serial}"
            moved = {name: self.files.pop(name) for name in before if name.startswith(old + "/")}
            command = ["sfrm", "s.sf", "-r", old]
            # The tagged version must keep the first folder.
            if old != "d1" and self.random.random() < 0.5:
                command.append("--purge")
            elif len(folders) < 5:
                command = ["sfmv", "s.sf", old, new]
                self.files.update({name.replace(old, new, 1): content for name, content in moved.items()})
        elif kind == "dedup":
            command = ["sfdedup", "s.sf"]
        elif kind == "copy":
            command = ["sfcopy", "s.sf", "copy", "--prune"]
        elif kind == "rebuild":
            command = ["sfcheck", "s.sf", "--rebuild"]
        else:
            command = [
                "sfcompact",
                "s.sf",
                "--keep",
                "0",
                *self.random.choice([[], ["--recompress"], ["--snapshot"]]),
            ]
        # A reader that does not leave makes the writer replace the bundle by a copy.
        with contextlib.closing(sqlite3.connect("s.sf")) as reader:
            paused_query = (
                reader.execute("SELECT * FROM transactions, store, files")
                if self.random.random() < 0.3
                else None
            )
            finished = self.attempt(command)
            del paused_query
        if finished and kind == "pack":
            assert not self.waiting(), "a finished pack left files in the inbox"
        # An inbox file is gone only once the bundle has it, so even a reader that has not caught up must find it.
        found = self.found()
        assert found in (self.files, before), (command, found.keys() ^ self.files.keys())
        subprocess.run(["sfstream", "pull", "s.sf"], check=True)
        found = self.found()
        assert found == self.files or (not finished and found == before), command
        self.files = found
        subprocess.run(["sfcheck", "s.sf", "-q"], check=True)
        if kind == "copy" and Path("copy/store.json").exists():
            subprocess.run(["sfcheck", "copy", "-q"], check=True)
            assert not finished or stored_files(store="copy") == stored_files()

    def waiting(self):
        return [path for path in Path("inbox").glob("*/*")]

    def found(self):
        files = stored_files()
        for path in self.waiting():
            # A kill can come while a file has the name that it is removed under.
            name = f"{path.parent.name}/{path.name.removeprefix('.sfpack-leaving-')}"
            assert files.setdefault(name, path.read_bytes()) == path.read_bytes(), path
        return files


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    storm = Storm(options.seed)
    storm.produce()
    subprocess.run(["sfpack", "s.sf", "-C", "inbox", ".", "--remove-source", "--tag", "first"], check=True)
    first = dict(storm.files)
    assert stored_files() == first
    while storm.kills.total() < options.kills or not storm.kills.keys() >= MUST_BE_KILLED:
        storm.step()
    assert stored_files("--at", "first") == first
    print(f"{storm.kills.total()} kills, nothing lost: {dict(storm.kills)}")


main()
