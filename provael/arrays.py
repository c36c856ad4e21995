"""Array type aliases, and the one place where seeds are derived."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
"""An array of floats of any precision."""
Image = NDArray[np.uint8]
"""An RGB frame of shape (height, width, 3)."""


def derive_seed(*keys: int | str) -> int:
    """Hash `keys` into a 31-bit seed that is the same in every process and on every machine."""
    digest = hashlib.sha256("\x1f".join(map(str, keys)).encode()).digest()
    return int.from_bytes(digest[:4], "little") >> 1


def derive_rng(*keys: int | str) -> np.random.Generator:
    """Return a generator whose stream depends on `keys` alone."""
    return np.random.default_rng(derive_seed(*keys))
