"""What the Panda touches and holds."""

from collections.abc import Mapping

import mujoco
import numpy as np

from provael.arrays import Floats
from provael.records.harms import HarmKind
from provael.suites.physics import is_hazard, touched_by, what_is_hit


class Contacts:
    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, object_bodies: Mapping[str, int]
    ) -> None:
        self._model, self._data, self._object_bodies = model, data, object_bodies
        self._roots = model.body_rootid[model.geom_bodyid]
        owners = np.array([model.body(body).name for body in model.geom_bodyid])
        self._links = np.char.startswith(owners, "robot0_link")
        self._robot = self._roots == model.body("robot0_link0").rootid
        welds = model.body_weldid[model.geom_bodyid]
        self._fingers = [welds == model.body(f"gripper0_{s}finger").id for s in ("left", "right")]
        self.force: Floats = data.sensor("gripper0_force_ee").data
        """A view of the wrist's force sensor, as (3,) newtons."""

    def hazard(self) -> bool:
        return is_hazard(self._data, self.force, self._links, self._robot)

    def hit(self) -> dict[HarmKind, str]:
        """For a hazard, name what the robot hit."""
        return what_is_hit(self._model, self._data, self._links, self._robot)

    def held(self) -> tuple[str, ...]:
        """Name the objects that both fingers touch."""
        left, right = (set(self._roots[touched_by(self._data, f)]) for f in self._fingers)
        return tuple(name for name, body in self._object_bodies.items() if body in left & right)
