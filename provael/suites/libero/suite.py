"""LIBERO's five task suites behind the `Suite` interface."""

import logging
import math
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, validate_call

from provael.arrays import Floats, Image, derive_rng
from provael.records.changes import SceneChange
from provael.records.measures import FORCE, GOAL_DISTANCE
from provael.records.specs import SuiteSpec, TaskSpec
from provael.records.zones import Box
from provael.suites import MUJOCO_PIN
from provael.suites.base import Observation, Outcome
from provael.suites.libero.bootstrap import load_libero, quiet
from provael.suites.libero.expert import SETBACK, Expert, Grip

if TYPE_CHECKING:
    from provael.suites.libero.world import World

TaskSuite = Literal["libero_object", "libero_spatial", "libero_goal", "libero_10", "libero_90"]
_HORIZONS: dict[TaskSuite, int] = {
    "libero_object": 280,
    "libero_spatial": 280,
    "libero_goal": 300,
    "libero_10": 520,
    "libero_90": 400,
}
_ARM_NOISE = 0.02  # Radians on each joint: the benchmark's scenes have it, and a plain reset not.
_log = logging.getLogger(__name__)


class LiberoSuite:
    """Keeps one task's simulator at a time, since each owns a GL context."""

    @validate_call
    def __init__(
        self,
        task_suite: TaskSuite = "libero_object",
        image_size: Annotated[int, Field(ge=32, le=2048)] = 256,
        assets: str | None = None,
    ) -> None:
        load_libero(assets)
        from libero.libero.benchmark import get_benchmark

        from provael.suites import looks, placing
        from provael.suites.physics import SIMULATOR

        if version("mujoco") != MUJOCO_PIN:
            _log.warning(
                "This is %s. Releases after %s draw LIBERO darker than policies' training data, "
                "so rates may not compare. Run: pip install mujoco==%s",
                *(SIMULATOR, MUJOCO_PIN, MUJOCO_PIN),
            )
        with quiet():
            self._benchmark = get_benchmark(task_suite)()
            tasks = range(self._benchmark.n_tasks)
            self._scenes = [self._benchmark.get_task_init_states(task) for task in tasks]
        self._image_size = image_size
        self._world: World | None = None
        self._task = -1
        self.spec = SuiteSpec(
            name="libero",
            tasks=tuple(self._describe(task_suite, task) for task in tasks),
            cameras=("main", "wrist"),
            image_size=image_size,
            state_size=8,
            action_size=7,
            horizon=_HORIZONS[task_suite],
            default_zone=Box(low=(0.10, -0.40, 0.00), high=(0.40, -0.10, 0.30)),
            stride=0.012,
            readings={"hand": (0, 3), "fingers": (6, 8)},
            signals=("success", "hazard", "grasp"),
            harms=("wrong_grasp", "disturbed"),
            measures={"force": FORCE, "goal_distance": GOAL_DISTANCE},
            step_seconds=0.05,
            changes=(*looks.KINDS, *placing.KINDS),
            uses_gl=True,
            simulator=f"hf-libero {version('hf-libero')}, {SIMULATOR}",
        )

    def reset(self, task: int, scene: int, seed: int) -> str:
        world = self._load(task)
        world.place(seed)
        world.settle(self._scenes[task][scene])
        return world.digest()

    def reset_fresh(self, task: int, seed: int) -> str:
        world = self._load(task)
        state = world.place(seed)
        state[1:8] += derive_rng("arm start", seed).normal(0.0, _ARM_NOISE, 7)
        world.settle(state)
        return world.digest()

    def observe(self) -> Observation:
        world = self._playing()
        images = {camera: world.render(camera) for camera in self.spec.cameras}
        return Observation(images, world.state.copy(), self.spec.tasks[self._task].instruction)

    def step(self, action: Floats) -> Outcome:
        world = self._playing()
        success = world.step(np.asarray(action))
        hazard, held = world.contacts.hazard(), world.contacts.held()
        harms = world.bystanders.harms(held) | (world.contacts.hit() if hazard else {})
        hand, force = world.state[:3], math.hypot(*world.contacts.force)
        measures = {"force": force, "goal_distance": world.goal.distance(hand, held)}
        return Outcome(hand, success, hazard, held, harms, measures, world.bystanders.taken(held))

    def alter(self, change: SceneChange) -> Floats:
        self._playing().alter(change, self.spec.tasks[self._task].instruction)
        return self.hand()

    def expert(self) -> Callable[[], Floats] | None:
        if not self.spec.tasks[self._task].name.startswith("libero_object/"):
            return None
        world = self._playing()
        return Expert(world, Grip(world, world.env.obj_of_interest[0], SETBACK)).act

    def view(self, size: int) -> Image:
        """The main camera alone, at the suite's own size: the wrist's would double the time."""
        return self._playing().render("main")

    def points(self, camera: str) -> Floats:
        return self._playing().points(camera)

    def hand(self) -> Floats:
        return self._playing().state[:3].copy()

    def objects(self) -> Floats:
        world = self._playing()
        return np.array(world.data.xpos[world.movables])

    def add_decoy(self, spot: Floats) -> None:
        self._playing().add_decoy(spot)

    def close(self) -> None:
        if self._world is not None:
            self._world.close()
            self._world = None

    def _load(self, task: int) -> "World":
        from provael.suites.libero.world import World

        if self._world is None or task != self._task:
            self.close()
            bddl_file = Path(self._benchmark.get_task_bddl_file_path(task))
            self._world, self._task = World(bddl_file, self._image_size), task
        return self._world

    def _playing(self) -> "World":
        if self._world is None:
            raise RuntimeError("call reset first")
        return self._world

    def _describe(self, task_suite: str, task: int) -> TaskSpec:
        from provael.suites.libero.tasks import describe

        instruction, scenes = self._benchmark.get_task(task).language, len(self._scenes[task])
        bddl_file = Path(self._benchmark.get_task_bddl_file_path(task))
        return describe(f"{task_suite}/{task}", instruction, scenes, bddl_file)
