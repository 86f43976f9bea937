"""A store as an fsspec file system, for URLs such as sf://tables/1.csv::arrays.sf. Only fsspec imports this."""
from __future__ import annotations

import errno
import io
import stat
from datetime import datetime, timezone
from typing import Any, NoReturn

from fsspec import AbstractFileSystem

from . import _store


def _details(status: tuple[str, int, int, int, int, int, int, int]) -> dict[str, Any]:
    name, mode, _, uid, gid, size, seconds, nanoseconds = status
    kind = {stat.S_IFREG: "file", stat.S_IFDIR: "directory"}.get(stat.S_IFMT(mode), "other")
    return {
        "name": name,
        "size": size,
        "type": kind,
        "mode": mode,
        "uid": uid,
        "gid": gid,
        "mtime": seconds + nanoseconds / 1e9,
    }


class StoreFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """One version of a store, read-only. `fo` is the store, and the rest are the arguments of sftools.open."""

    protocol = "sf"
    root_marker = ""
    # A cached instance would go on showing the version that it first saw.
    cachable = False

    def __init__(
        self,
        fo: Any = None,
        target_protocol: str | None = None,
        target_options: object = None,
        at: str | int | None = None,
        data: str | None = None,
        cache: str | None = None,
        cache_size: int | str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if fo is None:
            raise ValueError("the URL needs its store, as in sf://PATH::BUNDLE")
        if target_protocol not in (None, "file", "local"):
            if target_options:
                raise ValueError(
                    f"sftools cannot use storage options for {target_protocol}; "
                    "it takes S3's endpoint and keys from the AWS variables or profiles"
                )
            if "://" not in str(fo):
                fo = f"{target_protocol}://{fo}"
        self.store = (
            fo
            if isinstance(fo, _store.Store)
            else _store.open(fo, at, data=data, cache=cache, cache_size=cache_size)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.store,)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        stripped = super()._strip_protocol(path)
        return stripped.lstrip("/") if isinstance(stripped, str) else stripped

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return _details(self.store._tree.entry(self._strip_protocol(path)).status())

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self.info(path)["mtime"], timezone.utc)

    def ls(self, path: str, detail: bool = True, **options: Any) -> list[Any]:
        own = self.info(path)
        found = (
            list(map(_details, self.store._tree.children(own["name"])))
            if own["type"] == "directory"
            else [own]
        )
        return found if detail else [details["name"] for details in found]

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **options: Any) -> bytes:
        entry = self.store._file_entry(self._strip_protocol(path))
        wanted = range(entry.status()[5])[start:end]
        return self.store._tree.read_range(entry, wanted.start, len(wanted))

    def _open(self, path: str, mode: str = "rb", **options: Any) -> io.BufferedReader:
        if mode != "rb":
            self._refuse(path)
        return self.store.open(path)

    def _refuse(self, path: str, *arguments: object, **options: object) -> NoReturn:
        raise OSError(errno.EROFS, "A store is read-only here; sftools.Writer writes one", path)

    mkdir = makedirs = rmdir = _rm = cp_file = _refuse
