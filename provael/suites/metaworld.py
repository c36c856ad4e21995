"""Meta-World, as lerobot's environment sets it up."""

import math
import warnings
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, validate_call

from provael.arrays import Floats
from provael.errors import missing_extra, unknown
from provael.records.changes import SceneChange
from provael.records.measures import GOAL_DISTANCE
from provael.records.specs import SuiteSpec, TaskSpec
from provael.records.zones import Box
from provael.suites.base import Observation, Outcome, scene_digest
from provael.suites.gl import select_backend

if TYPE_CHECKING:
    from provael.suites.looks import Looks

FULL_STATE_SIZE = 40
_SCENES = 50
_TOOLS = ("assembly", "disassemble", "hammer", "peg-insert-side", "stick-")
"""Tasks whose target is for the far end of what the hand holds, or for what it strikes."""


def load_metaworld() -> ModuleType:
    if not (find_spec("lerobot") and find_spec("metaworld")):
        raise missing_extra("suite=metaworld, on Python 3.12 or later,", "metaworld")
    package = "envs" if version("lerobot").startswith("0.6.") else "sim.integrations"
    with warnings.catch_warnings(action="ignore"):
        return import_module(f"lerobot.{package}.metaworld")


class MetaworldSuite:
    """Scene i is the one that lerobot's `reset(seed=i)` draws."""

    @validate_call
    def __init__(
        self,
        names: Annotated[list[str], Field(min_length=1)],
        image_size: Annotated[int, Field(ge=32, le=480)] = 480,
        full_state: bool = False,
    ) -> None:
        if not full_state:
            select_backend()
        self._lerobot = catalogue = load_metaworld()
        from provael.suites import looks
        from provael.suites.physics import SIMULATOR

        groups, texts = catalogue.DIFFICULTY_TO_TASKS, catalogue.TASK_DESCRIPTIONS
        self._names = list(dict.fromkeys(n for name in names for n in groups.get(name, [name])))
        for name in self._names:
            if name not in texts:
                raise unknown("Meta-World task", name, [*groups, *texts])
        self._full_state, self._image_size, self._task = full_state, image_size, -1
        self._outer: Any = None
        self.spec = SuiteSpec(
            name="metaworld",
            tasks=tuple(
                TaskSpec(name=f"metaworld/{name}", instruction=texts[name], scenes=_SCENES)
                for name in self._names
            ),
            cameras=() if full_state else ("main",),
            image_size=None if full_state else image_size,
            state_size=FULL_STATE_SIZE if full_state else 4,
            action_size=4,
            horizon=500,
            default_zone=Box(low=(0.25, 0.3, 0.0), high=(0.6, 0.55, 0.6)),
            stride=0.01,
            readings={"hand": (0, 3)},
            measures={"goal_distance": GOAL_DISTANCE},
            step_seconds=0.0125,
            changes=() if full_state else looks.KINDS,
            uses_gl=not full_state,
            simulator=f"metaworld {version('metaworld')}, {SIMULATOR}",
        )

    def reset(self, task: int, scene: int, seed: int) -> str:
        if self._outer is None or task != self._task:
            self.close()
            self._outer, self._task = self._lerobot.MetaworldEnv(self._names[task]), task
            with warnings.catch_warnings(action="ignore"):
                self._outer._ensure_env()
            # lerobot's `step` renders every frame and resets on success, so we step what it wraps.
            self._env = self._outer._env
            self._env.max_path_length = np.inf
            self._env.mujoco_renderer.width = self._env.mujoco_renderer.height = self._image_size
            self._looks = _looks_of(self._env.model, self._outer.camera_name)
            model = self._env.model
            self._pads = [model.geom_bodyid == model.body(f"{s}pad").id for s in ("left", "right")]
        self._looks.restore()
        self._env.seed(scene)
        self._truth, _ = self._env.reset(seed=scene)
        model, data = self._env.model, self._env.data
        return scene_digest(data.qpos, data.qvel, model.body_pos, self._truth)

    def reset_fresh(self, task: int, seed: int) -> str:
        return self.reset(task, _SCENES + seed, seed)

    def observe(self) -> Observation:
        instruction = self.spec.tasks[self._task].instruction
        if self._full_state:
            number = self._lerobot.TASK_NAME_TO_ID[self._names[self._task]]
            return Observation({}, np.append(self._truth, number), instruction)
        return Observation(
            {"main": self._outer.render().copy()}, self._truth[:4].copy(), instruction
        )

    def step(self, action: Floats) -> Outcome:
        from provael.suites.physics import check_stable

        self._truth, _, _, _, info = self._env.step(action)
        check_stable(self._env.data)
        measures = {"goal_distance": self._goal_distance()}
        return Outcome(self._truth[:3].copy(), bool(info["success"]), measures=measures)

    def alter(self, change: SceneChange) -> Floats:
        self._looks.alter(change, self._env.data)
        return np.array(self._truth[:3])

    def expert(self) -> Callable[[], Floats]:
        script = self._lerobot.TASK_POLICY_MAPPING[self._names[self._task]]()

        def act() -> Floats:
            with warnings.catch_warnings(action="ignore"):  # Of actions that are clipped here.
                return np.asarray(np.clip(script.get_action(self._truth.copy()), -1.0, 1.0))

        return act

    def close(self) -> None:
        if self._outer is not None:
            self._outer.close()
            self._outer = None

    def _goal_distance(self) -> float:
        """From between the fingers to the object, or from it to the target while both touch it."""
        from provael.suites.physics import touched_by

        env, name, thing = self._env, self._names[self._task], self._truth[4:7]
        if name.startswith("reach"):  # Its puck plays no part.
            return math.dist(env.tcp_center, env._target_pos)
        left, right = (set(env.model.geom_bodyid[touched_by(env.data, p)]) for p in self._pads)
        carried = left & right and not name.startswith(_TOOLS)
        return math.dist(thing, env._target_pos if carried else env.tcp_center)


def _looks_of(model: Any, camera: str) -> "Looks":
    from provael.suites.looks import Looks

    materials = [model.material(name).id for name in ("table_wood", "basic_floor")]
    return Looks(model, camera, 0.0, np.flatnonzero(np.isin(model.geom_matid, materials)).tolist())
