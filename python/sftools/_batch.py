"""How a batch of large files leaves a DataLoader's worker."""
from __future__ import annotations

from multiprocessing import reduction
from typing import Any

from . import _core

# Below this, handing over a descriptor costs more than the pipe does.
FEWEST_BYTES = 1 << 20


class Batch(list[Any]):
    """Arrives as a plain list. Pickling and piping it would copy its bytes five times, and this does twice."""


def _send(batch: Batch) -> tuple[Any, ...]:
    # A collate function may have put other things in it.
    sizes = [len(item) for item in batch if type(item) is bytes]
    if len(sizes) == len(batch) and sum(sizes) >= FEWEST_BYTES:
        try:
            with open(_core.file_in_memory(), "wb") as file:
                file.writelines(batch)
                file.flush()
                return _receive, (reduction.DupFd(file.fileno()), sizes)
        except OSError:
            # An error here would lose the batch, and the loader would wait for ever.
            pass
    return list, (list(batch),)


def _receive(descriptor: Any, sizes: list[int]) -> list[bytes]:
    with open(descriptor.detach(), "rb") as file:
        file.seek(0)
        return [file.read(size) for size in sizes]


reduction.register(Batch, _send)
