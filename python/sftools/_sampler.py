"""The order of an epoch."""
from __future__ import annotations

import operator
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from . import _core
from ._sequences import Items
from ._types import bytes_in


def _place_in_job() -> tuple[int, int]:
    """The rank and the world size, if the program has started torch.distributed."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


class Sampler:
    """Gives the indexes of one rank's share of a sequence, shuffled.

    In epoch E the order is that of `sfcat --tar --shuffle SEED+E --shard RANK/WORLD_SIZE`. `drop_last` makes all
    shares equal, and `block` is the size of --shuffle-block. The rank and the world size default to those of
    torch.distributed.
    """

    def __init__(
        self,
        items: Items[Any],
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        block: int | str | None = None,
    ) -> None:
        if not isinstance(items, Items):
            raise TypeError("a Sampler takes what Store.files or Store.samples gives")
        own_rank, own_world_size = _place_in_job()
        self._items = items
        self._settings = {
            "seed": operator.index(seed),
            "rank": own_rank if rank is None else operator.index(rank),
            "world_size": own_world_size if world_size is None else operator.index(world_size),
            "drop_last": bool(drop_last),
            "block": bytes_in(block or 0),
            "samples": len(items),
        }
        self.epoch = 0
        self._position = 0
        # Where each pass starts, until one has come to its end.
        self._start = 0
        self._passes = 0
        self._length = self._sampling().shard_size(len(items))

    def _sampling(self) -> _core.Sampling:
        seed, rank, world_size, drop_last, block, _ = self._settings.values()
        if not 0 <= rank < world_size:
            raise ValueError(f"rank {rank} is not one of {world_size}")
        return _core.Sampling((seed + self.epoch) % 2**64, rank, world_size, bool(drop_last), block)

    def __len__(self) -> int:
        """The length of a whole epoch."""
        return self._length

    def __iter__(self) -> Iterator[int]:
        order = memoryview(self._items._rows.order(self._sampling())).cast("I")
        self._passes += 1
        own_pass, self._position = self._passes, self._start
        for position, index in enumerate(order[self._start :], self._start + 1):
            if own_pass == self._passes:
                self._position = position
            yield index
        if own_pass == self._passes:
            self._start = 0

    def _move_to(self, epoch: int, position: int) -> None:
        self.epoch = operator.index(epoch)
        self._start = self._position = operator.index(position)
        self._passes += 1

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass. Naming the epoch that was just loaded keeps its position."""
        self._move_to(epoch, self._start if epoch == self.epoch else 0)

    def state_dict(self, consumed: int | None = None) -> dict[str, int]:
        """Gives the epoch and the position in it.

        A DataLoader with workers takes indexes ahead of the training loop. So give `consumed`, the number of this
        epoch's items that this rank has trained on, or those in between are passed over after a restart.
        """
        return {
            **self._settings,
            "epoch": self.epoch,
            "position": self._position if consumed is None else operator.index(consumed),
        }

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Makes the next pass go on from a state. That may be another rank's, since ranks move in step."""
        for name, own in self._settings.items():
            if name not in ("seed", "rank") and state[name] != own:
                raise ValueError(f"the state has {name} {state[name]}, and this sampler {own}")
        if state["position"] < 0:
            raise ValueError("the state has a negative position")
        self._settings["seed"] = operator.index(state["seed"])
        self._move_to(state["epoch"], state["position"])
