"""Making a store without making its files."""
from __future__ import annotations

from typing import Literal

from . import _core
from ._types import AnyPath


class Writer:
    """Adds files to a store, which it makes if need be. A name that the store has is replaced.

    The files are durable, and `tag` is set, once close() has returned or a `with` block has ended without an
    exception. Otherwise no tag is set, and each file is either whole or absent. `message` goes into the history.
    The other arguments are the options of those names in sfpack(1).
    """

    def __init__(
        self,
        bundle: AnyPath,
        tag: str | None = None,
        message: str | None = None,
        *,
        data: AnyPath | None = None,
        force: bool = False,
        shared: Literal["group", "all"] | None = None,
        wait: float | None = None,
    ) -> None:
        if tag == "":
            raise ValueError("a tag cannot be empty")
        self._pack = _core.Writer(bundle, data or "", tag or "", message or "", force, shared or "", wait)
        self._has_ended = False
        self.txn: int | None = None
        """The version that holds the files, once the writer is closed."""

    def write(
        self,
        path: AnyPath,
        data: bytes | bytearray | memoryview,
        mode: int = 0o644,
        mtime: float | None = None,
    ) -> None:
        """Adds a file, and the directories above it. `mtime` is in seconds, and by default now."""
        time = None if mtime is None else (int(mtime // 1), min(round(mtime % 1 * 1e9), 999_999_999))
        self._pack.write(path, data, mode, time)

    def close(self) -> None:
        """Commits what is left. Raises OSError, and sets no tag, if any file could not be stored."""
        try:
            if self.txn is None:
                self.txn = self._pack.finish()
        finally:
            self.abort()

    def abort(self) -> None:
        """Ends without a tag, and without the files that are not committed yet."""
        self._has_ended = True
        self._pack.abandon()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None and not self._has_ended:
            self.close()
        else:
            self.abort()
