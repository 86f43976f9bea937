"""Extracts a store's files by the steps of sftools-format(5), with SQLite and zstd alone: plain_reader.py BUNDLE DIR"""
import functools
import io
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

bundle, destination = sys.argv[1:]
db = sqlite3.connect(bundle)
db.text_factory = os.fsdecode


def unzstd(frame, dictionary=0):
    options = []
    if dictionary:
        Path("dictionary").write_bytes(
            db.execute("SELECT bytes FROM dictionaries WHERE id = ?", (dictionary,)).fetchone()[0]
        )
        options = ["-D", "dictionary"]
    return subprocess.run(["zstd", "-dc", *options], input=frame, stdout=subprocess.PIPE, check=True).stdout


def varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (varint(stream) << 7)


@functools.cache
def parse_table(frame):
    """Returns the size of a solid frame or 0, the codecs, and the lengths that lie end to end."""
    table = io.BytesIO(unzstd(frame))
    count, solid_size = varint(table), 0
    if count:
        varint(table)
    else:
        count, solid_size, _ = (varint(table) for _ in range(3))
    if solid_size:
        return solid_size, [], [varint(table) for _ in range(count)]
    codecs, lengths, savings = ([varint(table) for _ in range(count)] for _ in range(3))
    return 0, codecs, [length - saved for length, saved in zip(lengths, savings)]


def read_stored(aggregate, offset, size):
    with open(
        f"{bundle}.data/aggregates/{aggregate // 10**6}/{aggregate // 1000}/{aggregate}.sfa", "rb"
    ) as file:
        file.seek(offset)
        return file.read(size)


@functools.cache
def read_frame(*place):
    return unzstd(read_stored(*place))


def read_chunk(chunk):
    first, aggregate, offset, dictionary, frame = db.execute(
        "SELECT first, aggregate, offset, dictionary, chunks FROM slices WHERE first <= ? ORDER BY first DESC",
        (chunk,),
    ).fetchone()
    solid_size, codecs, lengths = parse_table(frame)
    start, length = sum(lengths[: chunk - first]), lengths[chunk - first]
    if solid_size:
        return read_frame(aggregate, offset, solid_size)[start : start + length]
    data = read_stored(aggregate, offset + start, length)
    return unzstd(data, dictionary) if codecs[chunk - first] else data


for path, size, content in db.execute(
    "SELECT path, size, content FROM nodes JOIN attributes a ON a.id = attributes WHERE died IS NULL AND mode >> 12 = 8"
).fetchall():
    Path(destination, path).parent.mkdir(parents=True, exist_ok=True)
    with Path(destination, path).open("wb") as output:
        extents = (
            [(0, content)]
            if content > 0
            else db.execute("SELECT offset, chunk FROM extents WHERE list = ?", (-content,)).fetchall()
        )
        for position, chunk in extents:
            output.seek(position)
            output.write(read_chunk(chunk))
        output.truncate(size)
