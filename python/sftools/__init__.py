"""Reads and writes sftools stores. sftools-python(3) is the manual."""
from ._core import DamageError, ExpiredError
from ._core import version as __version__
from ._sampler import Sampler
from ._sequences import Files, Samples
from ._store import Store, open
from ._writer import Writer

__all__ = [
    "DamageError",
    "ExpiredError",
    "Files",
    "Sampler",
    "Samples",
    "Store",
    "Writer",
    "__version__",
    "open",
]
