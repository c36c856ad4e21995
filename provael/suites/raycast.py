"""A camera that needs no OpenGL: one ray for each pixel, and one more for its shadow."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from provael.arrays import Floats, Image

_LAMP = np.array([1.1, 0.7, 2.0])
_AMBIENT = 0.5


class RayCamera:
    """Draws the geoms' own colours under one lamp, from a camera that is fixed in the world."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, name: str, size: int) -> None:
        self._model, self._data, self._size = model, data, size
        camera = model.camera(name)
        self._origin, self._frame = camera.pos0.copy(), camera.mat0.reshape(3, 3).copy()
        self._half_width = np.tan(np.radians(camera.fovy[0]) / 2)
        offsets = self._half_width * ((np.arange(size) + 0.5) * 2 / size - 1)
        right, down = np.meshgrid(offsets, offsets)
        rays = np.stack([right, -down, -np.ones_like(right)], axis=-1).reshape(-1, 3)
        self._rays = rays @ self._frame.T

    def render(self, exposure: float = 1.0) -> Image:
        """Draw the scene, with its light so many times brighter."""
        geoms, depths = self._cast(self._origin, self._rays)
        points = self._origin + depths[:, None] * self._rays
        to_lamp = _LAMP - points
        _, reached = self._cast(_LAMP, -to_lamp)
        facing = np.einsum("ij,ij->i", self._normals(points, geoms), _unit(to_lamp))
        light = _AMBIENT + (1 - _AMBIENT) * np.maximum(facing, 0.0) * (reached > 0.997)
        colours = self._model.geom_rgba[geoms, :3] * light[:, None] * (geoms >= 0)[:, None]
        colours = np.minimum(exposure * colours, 1.0)
        return np.asarray(np.rint(255 * colours), np.uint8).reshape(self._size, self._size, 3)

    def points(self) -> Floats:
        """Return the (size, size, 3) position of what each pixel shows."""
        _, depths = self._cast(self._origin, self._rays)
        return np.reshape(self._origin + depths[:, None] * self._rays, (self._size, self._size, 3))

    def project(self, point: Floats) -> Floats:
        """Return where `point` falls in the frame, as (x, y) in [-1, 1]."""
        x, y, z = self._frame.T @ (point - self._origin)
        return np.asarray(np.array([x, -y]) / (-z * self._half_width))

    def _cast(self, origin: Floats, rays: Floats) -> tuple[NDArray[np.int32], Floats]:
        """Return each ray's first geom, and how many of its own lengths away that is."""
        geoms, distances = np.empty(len(rays), np.int32), np.empty(len(rays))
        mujoco.mj_multiRay(
            self._model,
            self._data,
            origin,
            rays.ravel(),
            None,
            1,
            -1,
            geoms,
            distances,
            len(rays),
            9,
        )
        return geoms, distances

    def _normals(self, points: Floats, geoms: NDArray[np.int32]) -> Floats:
        """Estimate normals from neighbouring pixels that lie on the same geom."""
        surface, owner = points.reshape(self._size, -1, 3), geoms.reshape(self._size, -1)
        tangents = []
        for axis in (0, 1):
            before, after = [(0, 0)] * 3, [(0, 0)] * 3
            before[axis], after[axis] = (1, 0), (0, 1)
            steps = np.diff(surface, axis=axis) * (np.diff(owner, axis=axis) == 0)[..., None]
            tangents.append(np.pad(steps, before) + np.pad(steps, after))
        return _unit(np.cross(*tangents).reshape(-1, 3))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))
