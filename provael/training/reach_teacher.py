"""Demonstrations for reach, on fresh scenes, with an expert that reads the true object poses."""

from collections.abc import Mapping

import numpy as np

from provael.arrays import Floats, Image


class ReachTeacher:
    def __init__(self, shard: int) -> None:
        from provael.suites.reach.table import OBJECTS, Table

        self._table, self._names = Table(image_size=96), OBJECTS

    def begin(self, rng: np.random.Generator) -> str:
        self._table.arrange(rng)
        self._target = str(rng.choice(self._names))
        return self._target

    def observe(self) -> tuple[Mapping[str, Image], Floats]:
        return {"main": self._table.camera.render()}, self._table.tip

    def landmarks(self) -> Mapping[str, Floats]:
        return {name: np.array(self._table.data.body(name).xpos) for name in self._names}

    def project(self, camera: str, point: Floats) -> Floats:
        return self._table.camera.project(point)

    def advise(self) -> Floats:
        from provael.suites.reach.expert import expert_action

        return expert_action(self._table, self._target)

    def disturb(self, rng: np.random.Generator) -> Floats:
        return np.clip(rng.normal([0.0, 0.0, 0.2], 0.8), -1.0, 1.0)

    def step(self, action: Floats) -> bool:
        self._table.step(action)
        return self._table.touches(self._target)

    def close(self) -> None:
        """There is nothing to free."""
