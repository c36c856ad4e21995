"""Demonstration scenes for LIBERO-Object: fresh draws, never the benchmark's 50 initial states."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from provael.arrays import Floats, Image
from provael.suites.libero.bootstrap import load_libero, quiet
from provael.training.libero_expert import BASKET, Expert, Grip

_JITTER = 0.025  # Metres, on each object.
_ARM_NOISE = 0.03  # Radians, on each joint. The benchmark's scenes have 0.02.
_SHUFFLED = 0.7
_OWN_TARGET = 0.2  # Otherwise any object of the scene is the target.


class LiberoTeacher:
    """Teaches on one task's set of objects. One shard in ten is drawn as a run would draw it."""

    def __init__(self, shard: int) -> None:
        load_libero()
        from libero.libero.benchmark import get_benchmark

        from provael.suites.libero.world import World
        from provael.training.draft_meshes import coarsen

        with quiet():
            bddl_file = get_benchmark("libero_object")().get_task_bddl_file_path(shard % 10)
        draft = (shard + 3 * (shard // 10)) % 10 != 0
        self._world = world = World(Path(bddl_file), image_size=128 if draft else 256)
        if draft:
            coarsen(world.model, world.renderer.con)
        self._objects = [name for name in world.env.objects_dict if name != BASKET]

    def begin(self, rng: np.random.Generator) -> str:
        world = self._world
        state = world.place(int(rng.integers(2**31)))
        qpos = state[1 : 1 + world.model.nq]
        qpos[:7] += rng.normal(0.0, _ARM_NOISE, 7)
        starts = [world.model.joint(f"{n}_joint0").qposadr[0] for n in (*self._objects, BASKET)]
        places = np.array(starts)[:, None] + np.arange(2)
        if rng.random() < _SHUFFLED:
            qpos[places[:-1]] = rng.permutation(qpos[places[:-1]])
        qpos[places] += rng.uniform(-_JITTER, _JITTER, places.shape)
        world.settle(state)
        self._grips = {name: Grip(world, name) for name in self._objects}
        own = rng.random() < _OWN_TARGET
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
