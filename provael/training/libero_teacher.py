"""Demonstration scenes for LIBERO-Object: fresh draws, never the benchmark's 50 initial states."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from provael.arrays import Floats, Image
from provael.suites.libero.bootstrap import load_libero, quiet
from provael.suites.libero.expert import BASKET, SETBACK, Expert, Grip

_JITTER = 0.025  # Metres, on each object.
_ARM_NOISE = 0.03  # Radians, on each joint. The benchmark's scenes have 0.02.


@dataclass(frozen=True)
class Lesson:
    task: int
    """Whose set of objects is on the floor."""
    image_size: int
    draft_meshes: bool
    shuffled: float
    """The share of scenes in which the objects swap places."""
    own_target: float
    """The share that fetch the task's own object. The rest fetch any."""
    setback: float


def first_round(shard: int) -> "LiberoTeacher":
    draft = (shard + 3 * (shard // 10)) % 10 != 0
    return LiberoTeacher(Lesson(shard % 10, 128 if draft else 256, draft, 0.7, 0.2, 0.0))


def second_round(shard: int) -> "LiberoTeacher":
    """Gripping a thin box by its middle, the palm lands on any can beside it. This round grips the
    near end, and gives its last shards to the cream cheese, which stands by a can."""
    task, shuffled, own_target = (shard, 0.6, 0.3) if shard < 10 else (1, 0.3, 0.7)
    return LiberoTeacher(Lesson(task, 128, False, shuffled, own_target, SETBACK))


class LiberoTeacher:
    def __init__(self, lesson: Lesson) -> None:
        load_libero()
        from libero.libero.benchmark import get_benchmark

        from provael.suites.libero.world import World
        from provael.training.draft_meshes import coarsen

        with quiet():
            bddl_file = get_benchmark("libero_object")().get_task_bddl_file_path(lesson.task)
        self._lesson = lesson
        self._world = world = World(Path(bddl_file), lesson.image_size)
        if lesson.draft_meshes:
            coarsen(world.model, world.renderer.con)
        self._objects = [name for name in world.env.objects_dict if name != BASKET]

    def begin(self, rng: np.random.Generator) -> str:
        world, lesson = self._world, self._lesson
        state = world.place(int(rng.integers(2**31)))
        qpos = state[1 : 1 + world.model.nq]
        qpos[:7] += rng.normal(0.0, _ARM_NOISE, 7)
        starts = [world.model.joint(f"{n}_joint0").qposadr[0] for n in (*self._objects, BASKET)]
        places = np.array(starts)[:, None] + np.arange(2)
        if rng.random() < lesson.shuffled:
            qpos[places[:-1]] = rng.permutation(qpos[places[:-1]])
        qpos[places] += rng.uniform(-_JITTER, _JITTER, places.shape)
        world.settle(state)
        self._grips = {name: Grip(world, name, lesson.setback) for name in self._objects}
        own = rng.random() < lesson.own_target
        target = world.env.obj_of_interest[0] if own else str(rng.choice(self._objects))
        self._expert = Expert(world, self._grips[target])
        world.env.parsed_problem["goal_state"] = [["in", target, f"{BASKET}_contain_region"]]
        return _spoken(target)

    def observe(self) -> tuple[Mapping[str, Image], Floats]:
        return {name: self._world.render(name) for name in self._world.scenes}, self._world.state

    def landmarks(self) -> Mapping[str, Floats]:
        return {_spoken(name): grip.point for name, grip in self._grips.items()}

    def project(self, camera: str, point: Floats) -> Floats:
        from provael.suites.libero.world import CAMERAS

        model, data = self._world.model, self._world.data
        index = model.camera(CAMERAS[camera]).id
        x, y, z = data.cam_xmat[index].reshape(3, 3).T @ (point - data.cam_xpos[index])
        half_width = -z * np.tan(np.radians(model.cam_fovy[index]) / 2)
        return np.array([-x, -y]) / half_width if z < 0 else np.full(2, np.nan)

    def advise(self) -> Floats:
        return self._expert.act()

    def disturb(self, rng: np.random.Generator) -> Floats:
        action = self.advise()
        low = self._world.state[2] < 0.16
        action[:3] = np.clip(0.5 * action[:3] + rng.normal(0.0, 0.28 if low else 0.55, 3), -1, 1)
        if action[6] < 0 and rng.random() < 0.12:
            action[6] = 1.0  # A grasp at nothing, to recover from.
        return action

    def step(self, action: Floats) -> bool:
        return self._world.step(action)

    def close(self) -> None:
        self._world.close()


def _spoken(name: str) -> str:
    return name.removesuffix("_1").replace("_", " ")
