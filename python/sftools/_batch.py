"""How a batch of large files leaves a DataLoader's worker."""
from __future__ import annotations

import resource
from collections.abc import Callable
from multiprocessing import reduction
from typing import Any

from . import _core

# Below this, handing over a descriptor costs more than the pipe does.
FEWEST_BYTES = 1 << 20


class Batch(list[Any]):
    """Arrives as a plain list. Pickling and piping it would copy its bytes five times, and this does twice."""

    # A descriptor that could not be offered stays open, and a later one might never be served.
    has_failed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _offer(files: list[bytes]) -> Any:
    """None if descriptors are short: the thread that serves this one will need another."""
    with open(_core.file_in_memory(), "wb") as file:
        if file.fileno() > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
            return None
        file.writelines(files)
        file.flush()
        return reduction.DupFd(file.fileno())


def _send(batch: Batch) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    # This runs in the queue's thread, while the worker may still change the list.
    items = list(batch)
    # A collate function may have put other things in it.
    sizes = [len(item) for item in items if type(item) is bytes]
    if len(sizes) == len(items) and sum(sizes) >= FEWEST_BYTES and not Batch.has_failed:
        try:
            if descriptor := _offer(items):
                return _receive, (descriptor, sizes)
        except Exception:
            # An error here would lose the batch, and the loader would wait for ever.
            Batch.has_failed = True
    return list, (items,)


def _receive(descriptor: Any, sizes: list[int]) -> list[bytes]:
    with open(descriptor.detach(), "rb") as file:
        file.seek(0)
        return [file.read(size) for size in sizes]


reduction.register(Batch, _send)
