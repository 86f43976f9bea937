"""Prints the files beneath some paths that hold a word, raw or in any zstd frame: traces.py WORD PATH..."""
import ctypes
import sqlite3
import sys
from pathlib import Path

zstd = ctypes.CDLL("libzstd.so.1")
zstd.ZSTD_createDCtx.restype = ctypes.c_void_p
zstd.ZSTD_findFrameCompressedSize.restype = zstd.ZSTD_decompress_usingDict.restype = ctypes.c_ssize_t
context = ctypes.c_void_p(zstd.ZSTD_createDCtx())
room = ctypes.create_string_buffer(32 << 20)
MAGIC = b"\x28\xb5\x2f\xfd"


def sized(data):
    return data, ctypes.c_size_t(len(data))


def decoded(data):
    """Yields the data and all that can be decoded from it, at any depth."""
    yield data
    start = -1
    while (start := data.find(MAGIC, start + 1)) >= 0:
        size = zstd.ZSTD_findFrameCompressedSize(*sized(data[start:]))
        for dictionary in dictionaries if size > 0 else []:
            length = zstd.ZSTD_decompress_usingDict(
                context, *sized(room), *sized(data[start : start + size]), *sized(dictionary)
            )
            if length > 0:
                yield from decoded(ctypes.string_at(room, length))


word = sys.argv[1].encode()
files = [file for path in map(Path, sys.argv[2:]) for file in (path, *path.rglob("*")) if file.is_file()]
dictionaries = [b""]
for file in files:
    if file.suffix == ".sf":
        dictionaries += [row[0] for row in sqlite3.connect(file).execute("SELECT bytes FROM dictionaries")]
for file in files:
    if any(word in data for data in decoded(file.read_bytes())):
        print(file)
