"""One version of a store, by path."""
from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar, overload

from . import _core
from ._file import BufferedFile, StoredFile
from ._sequences import Files, Sample, Samples, Selection
from ._types import AnyPath, bytes_in

Item = TypeVar("Item")


def _globs(glob: str | Iterable[str] | None) -> tuple[str, ...]:
    return (glob,) if isinstance(glob, (str, bytes)) else tuple(glob or ())


class Store(Mapping[str, bytes]):
    """A read-only mapping of the regular files of one version, which open() gives.

    It is safe to use from several threads and after a fork, and a pickled copy shows the same version.
    """

    def __init__(self, tree: _core.Tree) -> None:
        self._tree = tree

    @property
    def txn(self) -> int:
        """The number of the version."""
        return self._tree.txn

    def __getitem__(self, path: AnyPath) -> bytes:
        return self._tree.read(path)

    def __contains__(self, path: object) -> bool:
        return isinstance(path, (str, bytes, os.PathLike)) and self._tree.has_file(path)

    def __len__(self) -> int:
        return len(self._tree.all)

    def __iter__(self) -> Iterator[str]:
        return map(self._tree.all.path, range(len(self)))

    def __repr__(self) -> str:
        return f"<sftools.Store at transaction {self.txn}>"

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        """A store holds no lock, and its files close with its last user."""

    def read_many(self, paths: Iterable[AnyPath]) -> list[bytes]:
        """Reads files together, and gives them in the order asked. Raises KeyError if one is absent."""
        if isinstance(paths, (str, bytes)):
            raise TypeError("read_many takes several paths, not one")
        return self._tree.read_many(paths)

    def open(self, path: AnyPath) -> io.BufferedReader:
        """Gives a seekable binary file."""
        return BufferedFile(StoredFile(self._tree, self._file_entry(path)))

    def stat(self, path: AnyPath) -> os.stat_result:
        """Describes any entry, as os.lstat does. All three times are the mtime, and the link count is 1."""
        _, mode, node, uid, gid, size, seconds, nanoseconds = self._tree.entry(path).status()
        times = {"": seconds + nanoseconds / 1e9, "_ns": seconds * 10**9 + nanoseconds}
        exact = {f"st_{kind}time{unit}": time for kind in "amc" for unit, time in times.items()}
        return os.stat_result((mode, node, 0, 1, uid, gid, size, seconds, seconds, seconds), exact)

    def listdir(self, path: AnyPath = "") -> list[str]:
        """Gives the names in a directory, in byte order."""
        return [child[0].rpartition("/")[2] for child in self._tree.children(path)]

    @overload
    def files(
        self, path: AnyPath = "", *, glob: str | Iterable[str] | None = None, transform: None = None
    ) -> Files[bytes]:
        ...

    @overload
    def files(
        self,
        path: AnyPath = "",
        *,
        glob: str | Iterable[str] | None = None,
        transform: Callable[[str, bytes], Item],
    ) -> Files[Item]:
        ...

    def files(
        self,
        path: AnyPath = "",
        *,
        glob: str | Iterable[str] | None = None,
        transform: Callable[[str, bytes], Any] | None = None,
    ) -> Files[Any]:
        """Gives the regular files beneath a directory as a sequence, in path order.

        `glob` is one pattern or several, as sfls takes them. `transform` turns a path and its bytes into an item.
        """
        return Files(Selection(self._tree, os.fspath(path), _globs(glob), None), transform)

    @overload
    def samples(
        self,
        path: AnyPath = "",
        *,
        key: str = "stem",
        glob: str | Iterable[str] | None = None,
        transform: None = None,
    ) -> Samples[Sample]:
        ...

    @overload
    def samples(
        self,
        path: AnyPath = "",
        *,
        key: str = "stem",
        glob: str | Iterable[str] | None = None,
        transform: Callable[[Sample], Item],
    ) -> Samples[Item]:
        ...

    def samples(
        self,
        path: AnyPath = "",
        *,
        key: str = "stem",
        glob: str | Iterable[str] | None = None,
        transform: Callable[[Sample], Any] | None = None,
    ) -> Samples[Any]:
        """Gives the same files as a sequence of samples, such as {"__key__": "a/7", "jpg": ..., "json": ...}.

        `key` is "stem", "file", or a pattern whose first group is the key. `transform` turns a sample into an item.
        """
        if not isinstance(key, str):
            raise TypeError('key is "stem", "file", or a pattern as a str')
        return Samples(Selection(self._tree, os.fspath(path), _globs(glob), key), transform)

    def _file_entry(self, path: AnyPath) -> _core.Entry:
        entry = self._tree.entry(path)
        name, mode = entry.status()[:2]
        if not stat.S_ISREG(mode):
            raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "Not a regular file", name)
        return entry


def open(
    location: AnyPath,
    at: str | int | None = None,
    *,
    data: AnyPath | None = None,
    cache: AnyPath | None = None,
    cache_size: int | str | None = None,
) -> Store:
    """Opens a bundle, or a data location, at a tag or a transaction. By default that is the newest.

    `data`, `cache` and `cache_size` are the options of those names in sftools(7).
    """
    size = None if cache_size is None else bytes_in(cache_size)
    return Store(_core.Tree(location, "" if at is None else str(at), data or "", cache or "", size))
