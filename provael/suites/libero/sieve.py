"""Find the triangles of a scene's meshes that can colour a frame. Any doubt keeps a triangle.

Sample points are numbered pixel by pixel, and one more pixel, after the last, stands for
*anywhere*. Closeness is the inverse of depth. All arrays of floats are float32.

Mesa takes a mesh's triangles in batches. If one of a batch crosses the frame's edge, it tells backs
from fronts by another rounding, so other batches can turn a sliver round and change a rare pixel.
Recorded episodes therefore rest on which triangles are listed. That depends on the mesh's own pose
in the view and on nothing else, and a triangle that is hidden keeps its place in the list.
"""

from typing import Any, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from provael.arrays import Floats

SAMPLES = 4
"""A pixel's sample points: one in the middle of each quarter of its height, at these `OFFSETS`."""
OFFSETS = np.array([0.375, 0.875, 0.125, 0.625])
FRAGMENT = np.dtype([("triangle", "i4"), ("sample", "u4"), ("at_most", "f4"), ("at_least", "f4")])
"""A sample point that a triangle may cover, and the bounds of its closeness there.

`at_least` is 0 unless the triangle surely covers the point. Nothing hides an infinite `at_most`.
"""
Fragments = NDArray[np.void]

# In pixels. Mesa snaps corners to 1/256 of one, which moves an edge by at most 0.003.
_SLACK = np.float32(0.008)
NEAR = np.float32(0.02)  # Metres from the camera, inside which float32 errs by more than that.
_LARGE = 6.0  # A triangle that is more pixels wide and high than this is always listed.
_DEPTH_SLACK = 0.001  # As a share of a closeness.
_ANY_CLOSENESS = 1e30
_LOOK, _KEEP = 1, 2
_Function = TypeVar("_Function")


def _compiled(function: _Function) -> _Function:
    compiled: _Function = njit(cache=True, error_model="numpy", inline="always")(function)
    return compiled


@_compiled
def rasterise(corners: Floats, to_pixels: Floats, size: int, found: Fragments) -> Fragments:
    """Return the fragments of a mesh's listed triangles, in their order.

    corners: (3 corners, 3 axes, triangles) positions, anticlockwise from outside.
    to_pixels: (3, 4) map from a position to homogeneous window coordinates (x w, y w, w).
    found: Room to work in: a fragment for each triangle, and a few for each sample point.
    """
    verdicts, count, samples = _sort_out(corners, to_pixels, size), 0, SAMPLES * size**2
    for t in np.flatnonzero(verdicts).view(np.uint64):  # Unsigned indices are not checked for sign.
        if verdicts[t] == _KEEP or count + samples + len(verdicts) > len(found):
            count = _add(found, count, t, samples, np.inf, 0)
        else:
            count = _scan(corners, t, to_pixels, size, found, count)
    return found[:count].copy()


@_compiled
def expose(fragments: Fragments, front: Floats) -> None:
    """Clear `front`, the closeness at each sample point, in every pixel where `fragments` lie."""
    for each in fragments:
        for sample in range(SAMPLES):
            front[each["sample"] // SAMPLES * SAMPLES + sample] = 0


@_compiled
def occlude(fragments: Fragments, front: Floats) -> None:
    """Raise `front`, at each sample point, to the closeness of what surely covers it."""
    for each in fragments:
        front[each["sample"]] = max(front[each["sample"]], each["at_least"])


@_compiled
def unhidden(fragments: Fragments, front: Floats, kept: NDArray[np.uint32]) -> int:
    """Write the listed triangles' corner indices into `kept`, and count them, or 0 if none shows.

    A triangle that is behind `front` is shrunk to a point, which costs GL next to nothing.
    """
    count, point, shown, any_shown = 0, -1, False, False
    for index, each in enumerate(fragments):
        t = each["triangle"]
        shown |= each["at_most"] >= front[each["sample"]]
        if index + 1 == len(fragments) or fragments[index + 1]["triangle"] != t:
            point = 3 * t if point < 0 and not shown else point
            for corner in range(3):
                kept[count + corner] = 3 * t + corner if shown else point
            count, any_shown, shown = count + 3, any_shown | shown, False
    return count * any_shown


@_compiled
def _sort_out(corners: Floats, to_pixels: Floats, size: int) -> NDArray[np.uint8]:
    """Drop what is behind the camera, faces away, or lies outside the frame or between rows."""
    verdicts, side = np.empty(corners.shape[2], np.uint8), np.float32(size)
    rows, half = np.float32(SAMPLES), np.float32(0.5)
    for t in range(len(verdicts)):  # This loop has no branch, so that it is vectorised.
        ax, ay, aw = _project(corners, 0, t, to_pixels)
        bx, by, bw = _project(corners, 1, t, to_pixels)
        cx, cy, cw = _project(corners, 2, t, to_pixels)
        left, right = min(ax, bx, cx) - _SLACK, max(ax, bx, cx) + _SLACK
        low, high = min(ay, by, cy) - _SLACK, max(ay, by, cy) + _SLACK
        area = _leftness(ax, ay, bx, by, cx, cy)
        faces = area >= -_SLACK * np.float32(2) * (right - left + high - low)
        inside = (right >= 0) & (left <= side) & (high >= 0) & (low <= side)
        inside &= np.ceil(low * rows - half) <= high * rows - half
        near = min(aw, bw, cw) < NEAR
        verdicts[t] = _KEEP * (near & (max(aw, bw, cw) > 0)) + _LOOK * (~near & faces & inside)
    return verdicts


@_compiled
def _scan(corners: Floats, t: int, m: Floats, size: int, found: Fragments, count: int) -> int:
    """Add a triangle's fragments to the `count` that are `found`, and return the new count."""
    ax, ay, aw = _project(corners, 0, t, m)
    bx, by, bw = _project(corners, 1, t, m)
    cx, cy, cw = _project(corners, 2, t, m)
    left, right = max(min(ax, bx, cx) - _SLACK, 0.0), min(max(ax, bx, cx) + _SLACK, size)
    low, high = max(min(ay, by, cy) - _SLACK, 0.0), min(max(ay, by, cy) + _SLACK, size)
    ma, mb, mc = _margin(bx, by, cx, cy), _margin(cx, cy, ax, ay), _margin(ax, ay, bx, by)
    area, za, zb, zc = _leftness(ax, ay, bx, by, cx, cy), 1 / aw, 1 / bw, 1 / cw
    if area > ma + mb + mc:
        most, least = max(za, zb, zc), min(za, zb, zc)
        error = (most - least) * (ma + mb + mc) / area + _DEPTH_SLACK * most
        to_b, to_c = (zb - za) / area, (zc - za) / area
    else:  # A sliver, whose depth GL may extrapolate far.
        error, to_b, to_c = _ANY_CLOSENESS, 0.0, 0.0
    before = count
    for row in range(int(np.ceil(low * SAMPLES - 0.5)), int(np.floor(high * SAMPLES - 0.5)) + 1):
        y, offset = (row + 0.5) / SAMPLES, OFFSETS[row % SAMPLES]
        for column in range(int(np.ceil(left - offset)), int(np.floor(right - offset)) + 1):
            a = _leftness(bx, by, cx, cy, column + offset, y)
            b = _leftness(cx, cy, ax, ay, column + offset, y)
            c = _leftness(ax, ay, bx, by, column + offset, y)
            if (a >= -ma) & (b >= -mb) & (c >= -mc):
                sample = (row // SAMPLES * size + column) * SAMPLES + row % SAMPLES
                z, surely = za + b * to_b + c * to_c, (a > ma) & (b > mb) & (c > mc)
                count = _add(found, count, t, sample, z + error, (z - error) * surely)
    at_edge = min(left, low) == 0 or max(right, high) == size
    if at_edge if count > before else min(right - left, high - low) > _LARGE:
        count = _add(found, count, t, 0, np.inf, 0)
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
def _leftness(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> float:
    """How far a point is to the left of the edge from a to b, times the edge's length."""
    return (bx - ax) * (y - ay) - (by - ay) * (x - ax)


@_compiled
def _margin(ax: float, ay: float, bx: float, by: float) -> Any:
    """The `_leftness` within which GL may put a point on either side of an edge."""
    return _SLACK * (abs(bx - ax) + abs(by - ay) + _SLACK)


@_compiled
def _add(found: Fragments, count: int, t: int, sample: int, most: float, least: float) -> int:
    each = found[np.uint64(count)]
    each["triangle"], each["sample"], each["at_most"], each["at_least"] = t, sample, most, least
    return count + 1
