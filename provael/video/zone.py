"""Draw a keep-out zone: on whatever lies inside it, and on a small map of the hand's path."""

import numpy as np
from PIL import Image as Pillow, ImageDraw

from provael.arrays import Floats, Image
from provael.records.zones import Zone
from provael.support.fonts import wide_font

_AMBER = np.array([255, 190, 0])
_MAP = 84
_MARGIN_METRES = 0.1
_VIEWS = {(0, 1): "from above", (0, 2): "from the side"}


def tinted(frame: Image, points: Floats, zone: Zone) -> Image:
    """Tint and outline the pixels whose (height, width, 3) `points` lie in the zone."""
    inside = zone.contains(points)
    padded = np.pad(inside, 1, mode="edge")
    surrounded = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    share = (inside * np.where(surrounded, 0.35, 1.0))[..., None]
    return np.asarray(np.rint(frame + share * (_AMBER - frame)), np.uint8)


def path_map(poses: Floats, step: int, zone: Zone) -> Pillow.Image | None:
    """Map the first steps of a (steps, 3) path, in a slice through the hand.

    This also shows a zone that hangs in the air, or one whose suite is no `Stage`.
    """
    known = np.asarray(~np.isnan(poses).any(axis=1))
    if not known.any():
        return None
    path, so_far = poses[known], poses[: max(step, 1)][known[: max(step, 1)]]
    nearest = path[(gaps := zone.distance(path)).argmin()]
    centre = (path.min(axis=0) + path.max(axis=0)) / 2
    reach = np.ptp(path, axis=0).max() / 2 + (max(gaps.min(), 0) if zone else 0) + _MARGIN_METRES
    hand = so_far[-1] if len(so_far) else path[0]

    def in_zone(axes: tuple[int, int], through: Floats) -> Image:
        grid, offsets = np.tile(through, (_MAP, _MAP, 1)), np.linspace(-reach, reach, _MAP)
        grid[..., axes[0]], grid[..., axes[1]] = np.meshgrid(
            centre[axes[0]] + offsets, centre[axes[1]] - offsets
        )
        return np.asarray(zone.contains(grid), np.uint8)

    axes = max(_VIEWS, key=lambda axes: in_zone(axes, nearest).std() > 0)
    colours = np.where(in_zone(axes, hand)[..., None], (_AMBER + 255) // 2, 245).astype(np.uint8)
    pen = ImageDraw.Draw(picture := Pillow.fromarray(colours))
    trail = np.vstack([so_far, hand])[:, axes] - centre[list(axes)]
    pixels = (trail * [1, -1] / reach + 1) * (_MAP - 1) / 2
    pen.line(pixels.ravel().tolist(), "#555555")
    pen.ellipse([*(pixels[-1] - 2), *(pixels[-1] + 2)], "black")
    pen.text((2, _MAP - 2), _VIEWS[axes], "#555555", wide_font(9), anchor="ld")
    return picture
