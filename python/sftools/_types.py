"""What the other modules accept."""
from __future__ import annotations

import os
from typing import Union

from . import _core

AnyPath = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]


def bytes_in(size: int | str) -> int:
    """A number of bytes, or a size as the tools take it, such as "16M"."""
    return _core.parse_size(str(size))
