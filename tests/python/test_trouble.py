"""The places where loaders go wrong."""
import contextlib
import gc
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import flip_stored_byte, pack, tool

import sftools


def read_at_random(store, files, expected, rounds=20):
    chance = random.Random(threading.get_ident() + os.getpid())
    for _ in range(rounds):
        indexes = chance.choices(range(len(files)), k=100)
        paths = [files.paths[index] for index in indexes]
        assert files.__getitems__(indexes) == store.read_many(paths) == [expected[path] for path in paths]
        assert store.open(paths[0]).read() == store[paths[0]] == files[indexes[0]]


def in_processes(method, count, *arguments):
    workers = [
        multiprocessing.get_context(method).Process(target=read_at_random, args=arguments)
        for _ in range(count)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
        worker.kill()
    assert [worker.exitcode for worker in workers] == [0] * count


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_start_while_threads_read(dataset, method):
    store = sftools.open("s.sf")
    files = store.files()
    with ThreadPoolExecutor(3) as threads:
        reading = [threads.submit(read_at_random, store, files, dataset, 300) for _ in range(3)]
        in_processes(method, 6 if method == "fork" else 2, store, files, dataset)
        for thread in reading:
            thread.result()


@pytest.mark.skipif("SFTOOLS_TEST_S3" not in os.environ, reason="there is no S3 server")
def test_forked_workers_share_a_bucket_and_its_cache(dataset, tmp_path):
    location = f"{os.environ['SFTOOLS_TEST_S3']}/{tmp_path.name}"
    with sftools.Writer("remote.sf", data=location) as writer:
        for path, content in dataset.items():
            writer.write(path, content)
    for store in sftools.open("remote.sf", cache="blocks", cache_size="10M"), sftools.open(location):
        files = store.files()
        read_at_random(store, files, dataset, 2)
        in_processes("fork", 3, store, files, dataset, 2)
        read_at_random(store, files, dataset, 2)
    assert any(Path("blocks").iterdir())


def test_an_interrupt_is_never_lost_and_leaves_later_reads_right(dataset):
    store = sftools.open("s.sf")
    files, few = store.files(), store.files(glob="1.*")
    chance = random.Random(1)
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    # Python itself drops an interrupt in the finalizers of what earlier tests left.
    gc.collect()
    for read in (
        lambda: store.open("train/1.jpg").read(),
        lambda: store.read_many(few.paths),
        lambda: files[:50],
        lambda: files[7] + store["train/7.jpg"],
    ):
        read()
        for _ in range(300):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.0001, 0.0005))
                for _ in range(1_000_000):
                    read()
            read_at_random(store, files, dataset, 1)
    signal.signal(signal.SIGALRM, earlier)


def test_a_compaction_and_a_rebuild_under_a_reader(dataset):
    pack({"dead": random.randbytes(2_000_000), "dead-too": b"x"}, "--small-file-limit=10M")
    tool("sfrm", "s.sf", "dead", "dead-too")
    store = sftools.open("s.sf")
    files, untouched = store.files(), store.files("train")
    files[0]
    tool("sfcompact", "s.sf", "--expire-now", "--threshold=0", "--wait=0")
    tool("sfcheck", "s.sf", "--rebuild", "--wait=0")
    for sequence in files, untouched:
        read_at_random(store, sequence, dataset)


def test_an_expired_version_says_so():
    pack({"a": b"old"})
    store = sftools.open("s.sf")
    files = store.files()
    pack({"a": b"the new"})
    tool("sfcompact", "s.sf", "--expire-now")
    for read in lambda: store["a"], lambda: files[0], lambda: sftools.open("s.sf", at=1):
        with pytest.raises(sftools.ExpiredError):
            read()


def test_damage_raises_and_spares_the_rest(dataset):
    store = sftools.open("s.sf")
    files, samples = store.files(), store.samples()
    for name in "train/0.jpg", "train/0.json":
        flip_stored_byte(name)
    for read in (
        lambda: store["train/0.jpg"],
        lambda: files[1],
        lambda: samples[:9],
        lambda: store.open("train/0.jpg").read(),
    ):
        with pytest.raises(sftools.DamageError, match="train/0.j"):
            read()
    assert samples[1]["jpg"] == dataset["train/1.jpg"] and issubclass(sftools.DamageError, OSError)


def test_an_aggregate_that_is_cut_under_its_mapping(dataset):
    files = sftools.open("s.sf").files()
    assert len(list(files)) == 600
    # A DataLoader's worker puts in a handler of its own.
    signal.signal(signal.SIGBUS, signal.SIG_DFL)
    [aggregate] = Path("s.sf.data/aggregates").rglob("*.sfa")
    whole = aggregate.read_bytes()
    os.truncate(aggregate, 5000)
    for read in lambda: files[599], lambda: files[:]:
        with pytest.raises(sftools.DamageError):
            read()
    aggregate.write_bytes(whole)
    assert list(files) == [dataset[path] for path in files.paths]


def test_pythons_sqlite_keeps_its_lock(dataset):
    with contextlib.closing(sqlite3.connect("s.sf")) as connection:
        query = connection.execute("SELECT path FROM files WHERE type = 'f'")
        assert sftools.open("s.sf")["train/1.jpg"] == dataset["train/1.jpg"]
        with sftools.Writer("s.sf", wait=0) as writer:
            writer.write("new", b"1")
        assert [path for path, in query] == sorted(dataset)
    with contextlib.closing(sqlite3.connect("s.sf")) as connection:
        query = connection.execute("SELECT path FROM files")
        assert sftools.open("s.sf")["new"] == b"1"
        # A writer that finds the lock leaves the query its file.
        before = os.stat("s.sf").st_ino
        tool("sfrm", "s.sf", "-r", "train")
        assert os.stat("s.sf").st_ino != before


def test_python_ends_while_a_daemon_thread_reads(dataset):
    script = """
import sftools, threading, time
files = sftools.open("s.sf").files()
def read():
    while True:
        files[0], files[:50]
for _ in range(2):
    threading.Thread(target=read, daemon=True).start()
time.sleep(0.05)
print("done")
"""
    for _ in range(5):
        assert tool(sys.executable, "-c", script) == b"done\n"
