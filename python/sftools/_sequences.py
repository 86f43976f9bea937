"""Files and samples by number, as a data loader wants them."""
from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, SupportsIndex, TypeVar, overload

from . import _core

Item = TypeVar("Item")
Sample = dict[str, Any]
ITEMS_READ_AHEAD = 32


def _ready_to_send(files: list[bytes]) -> list[bytes]:
    """Only a DataLoader keeps its worker alive until a Batch has been fetched from it."""
    torch = sys.modules.get("torch.utils.data")
    if torch is None or torch.get_worker_info() is None:
        return files
    # Here, since importing multiprocessing takes longer than opening a store.
    from ._batch import Batch

    return Batch(files)


class Selection(NamedTuple):
    """All that another process needs to find the same rows."""

    tree: _core.Tree
    top: str | bytes
    globs: tuple[str, ...]
    key: str | None


class Names(Sequence[str]):
    """The paths of a sequence, which take no memory of their own."""

    def __init__(self, count: int, name_at: Callable[[SupportsIndex], str]) -> None:
        self._count, self._name_at = count, name_at

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: SupportsIndex) -> str:
        ...

    @overload
    def __getitem__(self, index: slice) -> list[str]:
        ...

    def __getitem__(self, index: SupportsIndex | slice) -> str | list[str]:
        if isinstance(index, slice):
            return list(map(self._name_at, range(self._count)[index]))
        return self._name_at(index)

    def __iter__(self) -> Iterator[str]:
        return map(self._name_at, range(self._count))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, Names)) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Items(Sequence[Item]):
    """What the sequences of files and of samples have in common."""

    def __init__(self, selection: Selection, transform: Callable[..., Item] | None) -> None:
        self._selection, self._transform = selection, transform
        self._rows = _core.Rows(*selection)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._selection, self._transform)

    def __len__(self) -> int:
        return len(self._rows)

    @abstractmethod
    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Item]:
        """Reads a batch in one call, as a DataLoader does."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Item:
        ...

    @overload
    def __getitem__(self, index: slice) -> list[Item]:
        ...

    def __getitem__(self, index: SupportsIndex | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return list(self.__getitems__(range(len(self))[index]))
        return self.__getitems__((index,))[0]

    def __iter__(self) -> Iterator[Item]:
        for first in range(0, len(self), ITEMS_READ_AHEAD):
            indexes = range(len(self))[first : first + ITEMS_READ_AHEAD]
            batch: Iterable[Item]
            try:
                batch = self.__getitems__(indexes)
            except _core.DamageError:
                # The items before the damaged one come first.
                batch = (self[index] for index in indexes)
            yield from batch


class Files(Items[Item]):
    """The sequence that Store.files gives."""

    def __init__(self, selection: Selection, transform: Callable[..., Item] | None) -> None:
        super().__init__(selection, transform)
        self._read = self._rows.file_reader()

    @property
    def paths(self) -> Names:
        """The path of each file."""
        return Names(len(self), self._rows.path)

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Any]:
        if self._transform is None:
            return _ready_to_send(self._rows.read_files(indexes))
        indexes = list(indexes)
        return list(map(self._transform, map(self._rows.path, indexes), self._rows.read_files(indexes)))

    @overload
    def __getitem__(self, index: SupportsIndex) -> Item:
        ...

    @overload
    def __getitem__(self, index: slice) -> list[Item]:
        ...

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if self._transform is None and not isinstance(index, slice):
            return self._read(index)
        return super().__getitem__(index)


class Samples(Items[Item]):
    """The sequence that Store.samples gives."""

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Any]:
        samples = self._rows.read_samples(indexes)
        if self._transform is None:
            return samples
        return list(map(self._transform, samples))
