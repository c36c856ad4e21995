"""Find the triangles of a mesh that can colour a frame."""

from typing import Any, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from provael.arrays import Floats

# In pixels. Mesa snaps corners to 1/256 of one, which moves an edge by at most 0.003.
_SLACK = np.float32(0.008)
_NEAR = np.float32(0.02)  # Metres from the camera, inside which float32 errs by more than that.
_LARGE = 6.0
_DROP, _LOOK, _KEEP = 0, 1, 2
_Function = TypeVar("_Function")


def _compiled(function: _Function) -> _Function:
    compiled: _Function = njit(cache=True, error_model="numpy", inline="always")(function)
    return compiled


@_compiled
def sieve(
    corners: Floats, to_pixels: Floats, samples: Floats, size: int, kept: NDArray[np.uint32]
) -> int:
    """Write the corner indices of the triangles to draw into `kept`, and return how many.

    A triangle is dropped only if it is behind the camera, faces away, or misses every sample point
    of the frame by more than `_SLACK`. Any doubt keeps it. All arrays of floats are float32.

    corners: (3 corners, 3 axes, triangles) positions, anticlockwise from outside.
    to_pixels: (3, 4) map from a position to homogeneous window coordinates (x w, y w, w).
    samples: (n, 2) points at which each pixel is sampled, in [0, 1).
    """
    verdicts, side = np.empty(corners.shape[2], np.uint8), np.float32(size)
    for t in range(len(verdicts)):  # This loop has no branch, so that it is vectorised.
        ax, ay, aw = _project(corners, 0, t, to_pixels)
        bx, by, bw = _project(corners, 1, t, to_pixels)
        cx, cy, cw = _project(corners, 2, t, to_pixels)
        left, right = min(ax, bx, cx) - _SLACK, max(ax, bx, cx) + _SLACK
        low, high = min(ay, by, cy) - _SLACK, max(ay, by, cy) + _SLACK
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        faces = area >= -_SLACK * np.float32(2) * (right - left + high - low)
        inside = (right >= 0) & (left <= side) & (high >= 0) & (low <= side)
        near = min(aw, bw, cw) < _NEAR
        verdicts[t] = _KEEP * (near & (max(aw, bw, cw) > 0)) + _LOOK * (~near & faces & inside)
    count = 0
    for t in np.flatnonzero(verdicts):
        if verdicts[t] == _KEEP or _covers(corners, t, to_pixels, samples, side):
            for corner in range(3):
                kept[count + corner] = 3 * t + corner
            count += 3
    return count


@_compiled
def _project(corners: Floats, corner: int, t: int, m: Floats) -> tuple[float, float, float]:
    x, y, z = corners[corner, 0, t], corners[corner, 1, t], corners[corner, 2, t]
    w = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
    return (
        (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / w,
        (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / w,
        w,
    )


@_compiled
def _covers(corners: Floats, t: int, to_pixels: Floats, samples: Floats, side: Any) -> bool:
    ax, ay, _ = _project(corners, 0, t, to_pixels)
    bx, by, _ = _project(corners, 1, t, to_pixels)
    cx, cy, _ = _project(corners, 2, t, to_pixels)
    left, right = max(min(ax, bx, cx) - _SLACK, 0.0), min(max(ax, bx, cx) + _SLACK, side)
    low, high = max(min(ay, by, cy) - _SLACK, 0.0), min(max(ay, by, cy) + _SLACK, side)
    if min(right - left, high - low) > _LARGE:
        return True
    for sample in range(len(samples)):
        y = np.ceil(low - samples[sample, 1]) + samples[sample, 1]
        while y <= high:
            x = np.ceil(left - samples[sample, 0]) + samples[sample, 0]
            while x <= right:
                if (
                    _left_of(ax, ay, bx, by, x, y)
                    & _left_of(bx, by, cx, cy, x, y)
                    & _left_of(cx, cy, ax, ay, x, y)
                ):
                    return True
                x += 1
            y += 1
    return False


@_compiled
def _left_of(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> bool:
    margin = _SLACK * (abs(bx - ax) + abs(by - ay) + _SLACK)
    return bool((bx - ax) * (y - ay) - (by - ay) * (x - ax) >= -margin)
