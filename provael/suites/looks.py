"""Change how a MuJoCo scene looks, and not how it moves: its camera, its lights and its colours."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from provael.arrays import Floats, random_sign, random_tint
from provael.records.changes import SceneChange

KINDS = ("camera", "lighting", "texture")
_UNSET = (0.5, 0.5, 0.5, 1.0)  # MuJoCo draws a geom of this colour in its material's.
_UP = np.array([0.0, 0.0, 1.0])


class Looks:
    """Edits a model, and remembers what it was.

    Args:
        camera: The name of a camera that is fixed in the world.
        worktop: The height of the surface that it looks at, in metres.
        surfaces: The ids of the table's and the floor's geoms.
    """

    def __init__(
        self, model: mujoco.MjModel, camera: str, worktop: float, surfaces: Sequence[int]
    ) -> None:
        self._model, self._camera = model, model.camera(camera)
        self._worktop, self._surfaces = worktop, surfaces
        self._earlier: list[tuple[Floats, Floats]] = []
        self.exposure = 1.0
        """How many times brighter the lights now are."""

    def alter(self, change: SceneChange, data: mujoco.MjData) -> None:
        """Make a change of one of `KINDS`."""
        if change.kind == "camera":
            self._orbit(np.radians(random_sign(change.seed) * change.strength))
        elif change.kind == "lighting":
            self._relight(2.0 ** (random_sign(change.seed) * change.strength))
        else:
            self._tint(random_tint(change.seed), change.strength)
        mujoco.mj_camlight(self._model, data)

    def restore(self) -> None:
        """Undo every change."""
        while self._earlier:
            array, values = self._earlier.pop()
            array[:] = values
        self.exposure = 1.0

    def _orbit(self, angle: float) -> None:
        """Turn about the vertical through the point where the camera's axis meets the worktop."""
        camera = self._camera
        frame = camera.mat0.reshape(3, 3)
        axis = frame[:, 2]
        pivot = camera.pos - axis * (camera.pos[2] - self._worktop) / axis[2]
        turn, matrix, heading = np.empty(4), np.empty(9), np.empty(4)
        mujoco.mju_axisAngle2Quat(turn, _UP, angle)
        mujoco.mju_quat2Mat(matrix, turn)
        mujoco.mju_mulQuat(heading, turn, camera.quat)
        place = pivot + matrix.reshape(3, 3) @ (camera.pos - pivot)
        self._set(camera.mat0, (matrix.reshape(3, 3) @ frame).ravel())
        self._set(camera.quat, heading)
        self._set(camera.pos, place)
        self._set(camera.pos0, place)

    def _relight(self, factor: float) -> None:
        model, headlight = self._model, self._model.vis.headlight
        for part in ("ambient", "diffuse", "specular"):
            for array in (getattr(model, f"light_{part}"), getattr(headlight, part)):
                self._set(array, factor * array)
        self.exposure *= factor

    def _tint(self, colour: Floats, share: float) -> None:
        """Set the geoms' own colours, since other geoms may share their materials."""
        if share > 1:
            raise ValueError(f"a tint's share is at most 1, and not {share:g}")
        for geom in map(self._model.geom, self._surfaces):
            inherits = geom.matid[0] >= 0 and tuple(geom.rgba) == _UNSET
            *shown, alpha = self._model.mat_rgba[geom.matid[0]] if inherits else geom.rgba
            self._set(geom.rgba, [*((1 - share) * np.array(shown) + share * colour), alpha])

    def _set(self, array: Floats, values: ArrayLike) -> None:
        self._earlier.append((array, array.copy()))
        array[:] = values
