import fcntl
import json
import os
import random
import signal
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import tool

import sftools


def test_a_writer_makes_a_store():
    large = random.randbytes(9 << 20)
    with sftools.Writer("s.sf", tag="v1", message="run 12: é") as writer:
        writer.write("a/1.json", b"first")
        writer.write("./a/1.json", b"{}", mode=0o600, mtime=-1.25)
        writer.write(b"n\xe9", memoryview(large))
        writer.write("empty", bytearray())
    store = sftools.open("s.sf", at="v1")
    assert dict(store) == {"a/1.json": b"{}", os.fsdecode(b"n\xe9"): large, "empty": b""}
    assert (store.stat("a/1.json").st_mode, store.stat("a/1.json").st_mtime) == (stat.S_IFREG | 0o600, -1.25)
    assert writer.txn == store.txn
    history = json.loads(tool("sfls", "s.sf", "--history", "--json"))
    assert (history["action"], history["message"]) == ("pack", "run 12: é")
    tool("sfcheck", "s.sf")
    with pytest.raises(ValueError, match="closed"):
        writer.write("late", b"")
    with pytest.raises(OSError, match="already names"):
        sftools.Writer("s.sf", tag="v1")


def test_an_exception_leaves_no_tag_and_only_whole_files():
    with pytest.raises(ZeroDivisionError), sftools.Writer("s.sf", tag="v1") as writer:
        for number in range(250_050):
            writer.write(f"{number:06}", b"%06d" % number)
        while "000000" not in sftools.open("s.sf"):
            time.sleep(0.01)
        1 / 0
    files = sftools.open("s.sf").files(transform=lambda path, data: path.encode() == data)
    assert 0 < len(files) < 250_050 and all(files)
    assert tool("sfls", "s.sf", "--tags") == b""
    tool("sfcheck", "s.sf")


def test_a_file_that_cannot_be_stored_is_an_error():
    with pytest.raises(OSError, match="a/b: a is not a directory"), sftools.Writer(
        "s.sf", tag="v1"
    ) as writer:
        for path in "../a", "", ".", "a/", "a\0":
            with pytest.raises(ValueError):
                writer.write(path, b"")
        with pytest.raises(TypeError):
            writer.write("a", "text")
        writer.write("a", b"1")
        writer.write("a/b", b"2")
    assert tool("sfls", "s.sf", "--tags") == b""


def test_threads_share_a_writer_and_a_forked_child_leaves_it_alone():
    with sftools.Writer("s.sf") as writer, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: writer.write(str(number), b"%d" % number * 9999), range(2000)))
        if os.fork() == 0:
            try:
                writer.write("child", b"")
            except ValueError:
                writer.abort()
                os._exit(0)
            os._exit(1)
        assert os.wait()[1] == 0
    assert dict(sftools.open("s.sf")) == {str(number): b"%d" % number * 9999 for number in range(2000)}


def test_a_with_block_may_abort():
    with sftools.Writer("s.sf", tag="v1") as writer:
        writer.write("a", b"1")
        writer.abort()
    assert writer.txn is None and "a" not in sftools.open("s.sf")


def test_memory_is_bounded():
    script = """
import os, sftools
block = os.urandom(100_000)
with sftools.Writer("s.sf") as writer:
    for number in range(6000):
        writer.write(str(number), b"%d" % number + block)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    assert int(tool(sys.executable, "-c", script)) < 250_000


def test_an_interrupt_while_the_commit_waits_leaves_no_tag():
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    writer = sftools.Writer("s.sf", tag="v1")
    writer.write("a", b"1")
    with open("s.sf.data/lock") as lock, pytest.raises(KeyboardInterrupt):
        fcntl.flock(lock, fcntl.LOCK_EX)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        writer.close()
    signal.signal(signal.SIGALRM, earlier)
    while any(Path("s.sf.data").rglob("*.sfa")):
        assert tool("sfls", "s.sf", "--tags") == b""
    assert len(sftools.open("s.sf")) == 0
    with pytest.raises(ValueError, match="closed"):
        writer.close()
