import os
import random
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def tool(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, timeout=120).stdout


def pack(files, *flags):
    for name, content in files.items():
        Path("src", name).parent.mkdir(parents=True, exist_ok=True)
        Path("src", name).write_bytes(content)
    tool("sfpack", "s.sf", "-C", "src", ".", *flags)


def flip_stored_byte(name):
    _, path, offset, *_ = tool("sfls", "s.sf", "--locate", name).decode().splitlines()[-1].split("\t")
    with open(f"s.sf.data/{path}", "r+b") as aggregate:
        aggregate.seek(int(offset) + 2)
        byte = aggregate.read(1)
        aggregate.seek(-1, os.SEEK_CUR)
        aggregate.write(bytes([byte[0] ^ 1]))


def make_dataset():
    chance = random.Random(1)
    files = {}
    for number in range(300):
        files[f"train/{number}.jpg"] = chance.randbytes(chance.randrange(1, 9000))
        files[f"train/{number}.json"] = b'{"label": %d, "note": "%s"}' % (number, b"a" * 100)
    return files


@pytest.fixture
def dataset():
    files = make_dataset()
    pack(files, "--tag", "v1")
    return files
