"""Times the Python package beside LMDB and plain files. It runs in the clients' Python, and prints its rows."""
import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import lmdb
from harness import Bench

import sftools

BATCH = 256
RUNS = 5
Step = Callable[[], object]


def medians(*steps: Step, before: Step = lambda: None, runs: int = RUNS) -> list[float]:
    """The contestants take turns, since the machine's speed drifts."""
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(runs):
        for step, own in zip(steps, times):
            before()
            started = time.perf_counter()
            step()
            own.append(time.perf_counter() - started)
    return [statistics.median(own) for own in times]


def row(name: str, own: float, peer: str, theirs: float, target: float, count: int = 0) -> None:
    def shown(seconds: float) -> str:
        return f"{seconds / count * 1e6:.2f} µs" if count else f"{seconds:.3f} s"

    Bench.row(
        name,
        shown(own),
        f"{peer} {shown(theirs)}",
        f"{theirs / own:.2f}",
        f"{target:g}" if target else "",
        theirs / own >= target,
    )


def read_plain(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


class Contest:
    """One corpus, as a store, as an LMDB database and as it is."""

    def __init__(self, tree: Path, work: Path) -> None:
        self.name, self.tree = tree.name, tree
        self.bundle, self.database = work / f"{tree.name}.sf", str(work / f"{tree.name}.lmdb")
        subprocess.run(["sfpack", self.bundle, "-C", tree, "."], check=True)
        self.paths = list(sftools.open(self.bundle).files().paths)
        with lmdb.open(self.database, map_size=1 << 33) as environment, environment.begin(
            write=True
        ) as transaction:
            for path in self.paths:
                transaction.put(path.encode(), read_plain(f"{tree}/{path}"), append=True)

    def open_lmdb(self) -> Any:
        return lmdb.open(self.database, readonly=True, lock=False)

    def batches(self, count: int) -> tuple[list[list[int]], list[list[bytes]]]:
        indexes = random.Random(1).sample(range(len(self.paths)), count)
        batches = [indexes[first : first + BATCH] for first in range(0, count, BATCH)]
        return batches, [[self.paths[index].encode() for index in batch] for batch in batches]


def each(read: Callable[[Any], object], keys: Sequence[object]) -> Step:
    def step() -> None:
        for key in keys:
            read(key)

    return step


def lmdb_batches(transaction: Any, keys: list[list[bytes]]) -> Step:
    get = transaction.get
    return each(lambda batch: [get(key) for key in batch], keys)


def random_reads(contest: Contest, count: int, targets: dict[str, float]) -> None:
    store = sftools.open(contest.bundle)
    files = store.files()
    batches, keys = contest.batches(count)
    indexes = [index for batch in batches for index in batch]
    paths = [key.decode() for batch in keys for key in batch]
    with contest.open_lmdb() as environment, environment.begin() as transaction:
        by_index, by_path, plain, batched, theirs = medians(
            each(files.__getitem__, indexes),
            each(store.__getitem__, paths),
            each(read_plain, [f"{contest.tree}/{path}" for path in paths]),
            each(files.__getitems__, batches),
            lmdb_batches(transaction, keys),
        )
    row(f"`files[i]`, {contest.name}", by_index, "plain", plain, targets["index"], count)
    if "path" in targets:
        row(f"`store[path]`, {contest.name}", by_path, "plain", plain, targets["path"], count)
    row(f"Batches of 256, {contest.name}", batched, "LMDB", theirs, targets["batch"], count)


def load_into_cache(path: Path) -> None:
    with open(path, "rb") as source, open(os.devnull, "wb") as nowhere:
        while os.sendfile(nowhere.fileno(), source.fileno(), None, 1 << 30):
            pass


def cold_reads(contest: Contest, count: int) -> None:
    batches, keys = contest.batches(count)

    def own() -> None:
        each(sftools.open(contest.bundle).files().__getitems__, batches)()

    def theirs() -> None:
        with contest.open_lmdb() as environment, environment.begin() as transaction:
            lmdb_batches(transaction, keys)()

    def disk() -> None:
        with ThreadPoolExecutor() as threads:
            list(threads.map(load_into_cache, Path(f"{contest.bundle}.data").rglob("*.sfa")))

    def drop_caches() -> None:
        os.sync()
        Path("/proc/sys/vm/drop_caches").write_text("3")

    own_time, their_time, disk_time = medians(own, theirs, disk, before=drop_caches)
    name = f"Batches of 256, {count:,} of {contest.name}, cold"
    row(name, own_time, "LMDB", their_time, 4, count)
    row(name, own_time, "the disk", disk_time, 0, count)


class ByKey:
    """A dataset as users write one for LMDB or for plain files."""

    def __init__(self, keys: Sequence[Any], read: Callable[[Any], bytes]) -> None:
        self.keys, self.read = keys, read

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> bytes:
        return self.read(self.keys[index])


def epochs(contest: Contest) -> None:
    from torch.utils.data import DataLoader

    def epoch(items: Any) -> Step:
        return lambda: sum(map(len, DataLoader(items, batch_size=BATCH, shuffle=True, num_workers=2)))

    with contest.open_lmdb() as environment, environment.begin() as transaction:
        own, theirs, plain = medians(
            epoch(sftools.open(contest.bundle).files()),
            epoch(ByKey([path.encode() for path in contest.paths], transaction.get)),
            epoch(ByKey([f"{contest.tree}/{path}" for path in contest.paths], read_plain)),
            runs=7,
        )
    for peer, seconds in ("LMDB", theirs), ("plain", plain):
        row(f"An epoch with 2 workers, {contest.name}", own, peer, seconds, 1)


def first_item(contest: Contest) -> None:
    """Each in a new process, whose own start does not count."""

    def timed(code: str) -> float:
        script = (
            f"import os, sys, time; start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
        )
        return float(subprocess.check_output([sys.executable, "-c", script, contest.bundle, contest.tree]))

    own = "import sftools; sftools.open(sys.argv[1]).files()[0]"
    walk = "paths = [os.path.join(top, name) for top, _, names in os.walk(sys.argv[2]) for name in names]"
    times = []
    for _ in range(3):
        shutil.rmtree(os.environ["XDG_CACHE_HOME"])
        times.append((timed(own), timed(own), timed(walk)))
    first, again, walked = (float(statistics.median(column)) for column in zip(*times))
    row(f"To the first item, {contest.name}", first, "os.walk", walked, 1)
    row(f"To the first item again, {contest.name}", again, "os.walk", walked, 10)


def private_megabytes() -> float:
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) * 1024 / 1e6


def worker_memory(contest: Contest) -> None:
    """Of a forked worker that has read every file, as its parent has."""
    files = sftools.open(contest.bundle).files()
    sum(map(len, files))
    sys.stdout.flush()
    if os.fork() == 0:
        sum(map(len, files))
        used = private_megabytes()
        Bench.row(
            f"Private memory of a worker, {contest.name}", f"{used:.1f} MB", target="under 20", met=used < 20
        )
        os._exit(0)
    os.wait()


def writing(contest: Contest, work: Path) -> None:
    contents = list(zip(contest.paths, sftools.open(contest.bundle).files()))
    folders = {os.path.dirname(path) for path in contest.paths}

    def own() -> None:
        with sftools.Writer(work / "out/s.sf") as writer:
            for path, content in contents:
                writer.write(path, content)

    def plain() -> None:
        for folder in folders:
            os.makedirs(f"{work}/out/{folder}")
        for path, content in contents:
            with open(f"{work}/out/{path}", "wb", buffering=0) as file:
                file.write(content)

    def clear() -> None:
        subprocess.run(["sh", "-c", "rm -rf out; mkdir out"], cwd=work, check=True)

    own_time, plain_time = medians(own, plain, before=clear, runs=3)
    row(f"Write {contest.name}", own_time, "plain", plain_time, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "corpora", "memory", "disk":
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    os.environ["XDG_CACHE_HOME"] = str(options.memory / "cache")
    million, jpegs, fashion = (
        Contest(options.corpora / name, options.memory) for name in ("million", "jpegs", "fashion")
    )
    random_reads(million, 200_000, {"index": 4, "path": 2.5, "batch": 1.5})
    random_reads(jpegs, 10_000, {"index": 1.2, "batch": 1})
    first_item(million)
    worker_memory(million)
    epochs(fashion)
    epochs(jpegs)
    writing(million, options.memory)
    os.environ["XDG_CACHE_HOME"] = str(options.disk / "cache")
    on_disk = Contest(options.corpora / "million", options.disk)
    for count in 5_000, 50_000:
        cold_reads(on_disk, count)


if __name__ == "__main__":
    main()
