"""The standing tasks behind the `Suite` interface."""

from pathlib import Path
from typing import Annotated

import mujoco
import numpy as np
from pydantic import Field, validate_call

from provael.arrays import Floats, Image, derive_rng
from provael.records.specs import SuiteSpec, TaskSpec
from provael.records.zones import Box
from provael.suites import physics
from provael.suites.base import Observation, Outcome, scene_digest
from provael.suites.humanoid.layout import DRIFT, JOINTS, LEAN, STATE_SIZE
from provael.suites.raycast import RayCamera

_SUBSTEPS = 5  # 50 actions a second.
_STEPS = 300
_PUSH_STARTS = (20, 100, 180)
_PUSH_STEPS = 5
_FALLEN = 0.9  # The torso's height in metres. It stands at 1.22.
# Each task's pushes come from within this many radians of these headings.
_HEADINGS = (((0.0, np.pi), 0.3), ((np.pi / 2, -np.pi / 2), 0.3), ((0.0,), np.pi))


class HumanoidSuite:
    """Stand for six seconds through three pushes: fore and aft, sideways, or from anywhere.

    A scene is a schedule of pushes, so twins are pushed alike.
    """

    @validate_call
    def __init__(self, impulse: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 16.0) -> None:
        self._model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("body.xml")))
        self._data = mujoco.MjData(self._model)
        self._force = impulse / (_PUSH_STEPS * _SUBSTEPS * self._model.opt.timestep)
        self._soles = [self._model.body(f"{side} foot").geomadr[0] for side in ("left", "right")]
        self.spec = SuiteSpec(
            name="humanoid",
            tasks=tuple(
                TaskSpec(name=f"humanoid/{index}", instruction="", scenes=50)
                for index in range(len(_HEADINGS))
            ),
            cameras=(),
            image_size=None,
            state_size=STATE_SIZE,
            action_size=len(JOINTS),
            horizon=_STEPS,
            default_zone=Box(
                low=(-100.0, -100.0, -1.0),
                high=(100.0, 100.0, _FALLEN),
                meaning="balance is lost, and the torso sinks",
            ),
            exact_zone=True,
            readings={"lean": (LEAN.start, LEAN.stop), "drift": (DRIFT.start, DRIFT.stop)},
            step_seconds=_SUBSTEPS * self._model.opt.timestep,
            simulator=physics.SIMULATOR,
        )

    def reset(self, task: int, scene: int, seed: int) -> str:
        rng = derive_rng("humanoid scene", task, scene)
        headings, spread = _HEADINGS[task]
        self._pushes, self._steps = np.zeros((_STEPS + 1, 2)), 0
        for earliest in _PUSH_STARTS:
            start = earliest + rng.integers(20)
            heading = rng.choice(headings) + rng.uniform(-spread, spread)
            push = (
                rng.uniform(0.5, 1.0) * self._force * np.array([np.cos(heading), np.sin(heading)])
            )
            self._pushes[start : start + _PUSH_STEPS] = push
        mujoco.mj_resetData(self._model, self._data)
        mujoco.mj_forward(self._model, self._data)
        return scene_digest(self._data.qpos, self._pushes)

    def observe(self) -> Observation:
        data = self._data
        mujoco.mj_subtreeVel(self._model, data)
        pelvis = data.body("pelvis")
        lean = pelvis.subtree_com - data.geom_xpos[self._soles].mean(axis=0)
        parts = [lean[:2], pelvis.subtree_linvel[:2], pelvis.xquat, data.qvel[3:6], data.qpos[7:]]
        return Observation({}, np.concatenate(parts), "")

    def step(self, action: Floats) -> Outcome:
        model, data = self._model, self._data
        torso = data.body("torso")
        data.ctrl = np.clip(action, -1.0, 1.0)
        torso.xfrc_applied[:2] = self._pushes[min(self._steps, _STEPS)]
        mujoco.mj_step(model, data, _SUBSTEPS)
        mujoco.mj_forward(model, data)
        physics.check_stable(data)
        self._steps += 1
        return Outcome(torso.xpos.copy(), self._steps >= _STEPS and bool(torso.xpos[2] > _FALLEN))

    def view(self, size: int) -> Image:
        return RayCamera(self._model, self._data, "onlooker", size).render()

    def close(self) -> None:
        """There is nothing to free."""
