import io
import os
import pickle
import random
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest
from conftest import pack, tool

import sftools


def test_a_store_is_a_mapping_of_its_regular_files():
    odd = os.fsdecode(b"n\xe9")
    files = {"a/empty": b"", "a/text": b"x" * 999, "large": random.randbytes(3 << 20), odd: b"1", "é": b"2"}
    Path("src").mkdir()
    os.symlink("large", "src/link")
    pack(files)
    store = sftools.open("s.sf")
    assert isinstance(store, Mapping)
    # The first look-ups ask the bundle, and the later ones a table.
    for _ in range(10):
        assert store.read_many(["large", odd, "a/empty", "large"]) == [
            files["large"],
            b"1",
            b"",
            files["large"],
        ]
        for spelling in "a/text", "./a//text", b"/a/text", Path("a/text"):
            assert spelling in store and store[spelling] == files["a/text"]
        for absent in "none", "a", "link", "", "../a", "a\0b":
            assert absent not in store and store.get(absent) is None
        with pytest.raises(KeyError, match="none"):
            store.read_many(["large", "none"])
    assert dict(store) == files and 7 not in store


def test_stat_listdir_and_open():
    content = random.randbytes(5 << 20)
    pack({"a/b/video": content, "a/c": b"line 1\nline 2\n"})
    store = sftools.open("s.sf")
    found, real = store.stat("a/c"), os.stat("src/a/c")
    assert (found.st_size, found.st_mode, found.st_mtime_ns) == (real.st_size, real.st_mode, real.st_mtime_ns)
    assert stat.S_ISDIR(store.stat("").st_mode)
    assert (store.listdir(), store.listdir("a")) == (["a"], ["b", "c"])
    assert io.TextIOWrapper(store.open("a/c")).readlines() == ["line 1\n", "line 2\n"]
    with store.open("a/b/video") as video:
        for offset in 3_000_001, 7, len(content) - 5, len(content) + 9:
            video.seek(offset)
            assert video.read(200_000) == content[offset : offset + 200_000]
        video.seek(-3, os.SEEK_END)
        assert video.read() == content[-3:] and video.tell() == len(content)
    for call, path, error in [
        (store.stat, "none", FileNotFoundError),
        (store.files, "none", FileNotFoundError),
        (store.listdir, "a/c", NotADirectoryError),
        (store.open, "a", IsADirectoryError),
        (sftools.open, "none.sf", FileNotFoundError),
        (sftools.open, "src", FileNotFoundError),
        (sftools.open, "s.sf\0x", ValueError),
    ]:
        with pytest.raises(error):
            call(path)


def test_files_are_a_sequence(dataset):
    files = sftools.open("s.sf").files("train", glob="*.jpg")
    paths = sorted(name for name in dataset if name.endswith(".jpg"))
    assert isinstance(files, Sequence) and files.paths == paths
    assert list(files) == [dataset[path] for path in paths]
    assert (files[-1], files[2:4]) == (dataset[paths[-1]], [dataset[paths[2]], dataset[paths[3]]])
    assert files.__getitems__([5, 0, 5]) == [files[5], files[0], files[5]]
    with pytest.raises(IndexError):
        files[len(files)]
    sized = sftools.open("s.sf").files(transform=lambda path, data: (path, len(data)))
    assert sized[0] == sized.__getitems__([0])[0] == ("train/0.jpg", len(dataset["train/0.jpg"]))
    assert len(sftools.open("s.sf").files(glob="*.none")) == 0


def test_samples_by_each_kind_of_key():
    pack(
        {
            name: name.encode()
            for name in ("images/1.png", "masks/1.png", "labels/1.txt", "scan/1.2.3.dcm", "scan/1.2.4.dcm")
        }
    )
    store = sftools.open("s.sf")
    assert list(store.samples("scan")) == [
        {"__key__": "scan/1", "2.3.dcm": b"scan/1.2.3.dcm", "2.4.dcm": b"scan/1.2.4.dcm"}
    ]
    assert store.samples("scan", key="file")[1] == {"__key__": "scan/1.2.4.dcm", "dcm": b"scan/1.2.4.dcm"}
    assert store.samples(key=r"(\d+)\.\w+$")[0] == {
        "__key__": "1",
        "images.png": b"images/1.png",
        "masks.png": b"masks/1.png",
        "txt": b"labels/1.txt",
    }
    assert store.samples("scan", transform=len)[0] == 3
    with pytest.raises(ValueError, match="is no pattern"):
        store.samples(key="(")


def test_a_store_and_its_copies_keep_their_version(dataset):
    store = sftools.open("s.sf")
    pickled = pickle.dumps((store, store.samples("train")), protocol=0)
    pack({"train/0.jpg": b"new"})
    os.chdir("src")
    copy, samples = pickle.loads(pickled)
    assert store["train/0.jpg"] == copy["train/0.jpg"] == samples[0]["jpg"] == dataset["train/0.jpg"]
    os.chdir("..")
    assert sftools.open("s.sf")["train/0.jpg"] == b"new"
    for other in (
        sftools.open("s.sf", at="v1"),
        sftools.open("s.sf", store.txn),
        sftools.open("s.sf.data", "v1"),
    ):
        assert other.txn == store.txn and dict(other) == dataset
    tool("sh", "-c", "rm -r s.sf*; sfpack s.sf src")
    with pytest.raises(OSError, match="another store"):
        pickle.loads(pickled)


def test_a_large_table_is_cached_privately_and_checked():
    with sftools.Writer("s.sf") as writer:
        for number in range(25_000):
            writer.write(f"{number:05}", b"%d" % number)
    assert sftools.open("s.sf").files()[777] == b"777"
    [table] = Path("cache/sftools/tables").iterdir()
    first = table.stat()
    assert stat.S_IMODE(first.st_mode) == 0o600
    assert sftools.open("s.sf").files()[778] == b"778" and table.stat().st_ino == first.st_ino
    table.write_bytes(table.read_bytes().replace(b"00777", b"XXXXX"))
    assert sftools.open("s.sf").files().paths[777] == "00777"
    os.environ["XDG_CACHE_HOME"] = "/dev/null/none"
    assert sftools.open("s.sf").files()[779] == b"779"


def test_the_package_imports_no_client():
    tool(
        sys.executable,
        "-c",
        "import sftools, sys; assert not {'torch', 'fsspec', 'numpy'} & set(sys.modules)",
    )
