"""The released test of which triangles to draw."""

import numpy as np
from numpy.typing import NDArray

from provael.arrays import Floats
from provael.suites.libero.sieve import FRAGMENT, OFFSETS, SAMPLES, rasterise


def sieve(
    corners: Floats, to_pixels: Floats, samples: Floats, size: int, kept: NDArray[np.uint32]
) -> int:
    """Write the corner indices of the triangles to draw into `kept`, and return how many.

    With other sample points than Mesa's, every triangle is kept.
    """
    triangles = np.arange(corners.shape[2])
    if np.array_equal(samples, np.column_stack([OFFSETS, (np.arange(SAMPLES) + 0.5) / SAMPLES])):
        room = np.empty(4 * SAMPLES * size**2 + len(triangles), FRAGMENT)
        triangles = np.unique(rasterise(corners, to_pixels, size, room)["triangle"])
    kept[: 3 * len(triangles)] = (3 * triangles[:, None] + np.arange(3)).ravel()
    return 3 * len(triangles)
