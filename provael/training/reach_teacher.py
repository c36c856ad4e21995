"""Demonstrations for reach, on fresh scenes, with an expert that reads the true object poses."""

from collections.abc import Mapping

import numpy as np

from provael.arrays import Floats, Image

_TRAVEL_HEIGHT = 0.12
_GAIN = 22.0  # Action per metre of error.


class ReachTeacher:
    """Its expert glides above the objects, comes down on the target, and then holds still."""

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
        if self._table.touches(self._target):
            return np.zeros(3)
        tip, centre = self._table.tip, self._table.data.body(self._target).xpos
        offset = centre[:2] - tip[:2]
        distance = float(np.linalg.norm(offset))
        height = min(centre[2] + 0.02 + 3.0 * max(distance - 0.01, 0.0), _TRAVEL_HEIGHT)
        caution = np.clip(1.0 - (height - tip[2] - 0.02) / 0.04, 0.1, 1.0)
        across = caution * offset * min(_GAIN, 0.9 / (distance + 1e-9))
        return np.array([*across, np.clip(_GAIN * (height - tip[2]), -0.6, 0.9)])

    def disturb(self, rng: np.random.Generator) -> Floats:
        return np.clip(rng.normal([0.0, 0.0, 0.2], 0.8), -1.0, 1.0)

    def step(self, action: Floats) -> bool:
        self._table.step(action)
        return self._table.touches(self._target)

    def close(self) -> None:
        """There is nothing to free."""
