"""Array type aliases, and the one place where seeds are derived."""

import colorsys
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


def random_sign(seed: int) -> int:
    """Return -1 or 1."""
    return int(derive_rng("sign", seed).choice([-1, 1]))


def random_tint(seed: int) -> Floats:
    """Return a fully saturated colour, as (3,) red, green and blue from 0 to 1."""
    return np.array(colorsys.hsv_to_rgb(derive_rng("hue", seed).random(), 1.0, 1.0))
