"""A stored file as a stream."""
from __future__ import annotations

import io
from typing import Any

from . import _core


LARGEST_BUFFER = 1 << 20


class StoredFile(io.RawIOBase):
    """Reads only the chunks that are asked for."""

    mode = "rb"

    def __init__(self, tree: _core.Tree, entry: _core.Entry) -> None:
        self._tree, self._entry = tree, entry
        # BufferedReader drops what tell() raises, a Ctrl-C too, so tell() must run no Python code.
        self._cursor = io.BytesIO()
        setattr(self, "tell", self._cursor.tell)
        self.name, _, _, _, _, self.size, _, _ = entry.status()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence not in (io.SEEK_SET, io.SEEK_CUR, io.SEEK_END):
            raise ValueError(f"invalid whence {whence}")
        position = offset + (0, self.tell(), self.size)[whence]
        if position < 0:
            raise ValueError(f"negative seek position {position}")
        return self._cursor.seek(position)

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer).cast("B")
        content = self._take(len(room))
        room[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._take(self.size)

    def _take(self, length: int) -> bytes:
        content = self._tree.read_range(self._entry, self.tell(), length)
        self._cursor.seek(self.tell() + len(content))
        return content


class BufferedFile(io.BufferedReader):
    """Has a size, as fsspec's files do."""

    def __init__(self, raw: StoredFile) -> None:
        super().__init__(raw, max(1, min(raw.size, LARGEST_BUFFER)))
        self.size = raw.size
