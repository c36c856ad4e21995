"""Find the scene that a recording began in, where it names none.

A benchmark's scenes differ a little in where the arm starts, so the pose after the first action
picks one out.
"""

import numpy as np

from provael.arrays import Floats
from provael.replay.follower import RecordedEpisode
from provael.suites.base import Suite

_SAME_METRES = 1e-6
_ALIKE_METRES = 1e-5
"""Scenes whose first poses are this close must all be tried, and told apart by the whole path."""


class SceneFinder:
    """Finds scenes in one suite. It caches first poses, which speeds it and changes no answer."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._first_poses: dict[int, Floats] = {}

    def find(self, task: int, seed: int, recorded: RecordedEpisode) -> int | None:
        """Return the one scene that gives the recorded path, or None if there is not just one."""
        if (path := recorded.poses) is None or not len(recorded.actions):
            return None

        def play(scene: int, steps: int) -> Floats:
            self._suite.reset(task, scene, seed)
            poses = (self._suite.step(action.copy()).pose for action in recorded.actions[:steps])
            return np.array([[np.nan] * 3 if pose is None else list(pose) for pose in poses])

        def starts_right(scene: int) -> bool:
            return bool(np.linalg.norm(play(scene, 1)[0] - path[0]) <= _SAME_METRES)

        scenes = range(self._suite.spec.tasks[task].scenes)
        if task not in self._first_poses:
            self._first_poses[task] = np.array([play(scene, 1)[0] for scene in scenes])
        # Another first action moves the hand otherwise, but by much the same in every scene.
        known = self._first_poses[task]
        misses = np.linalg.norm(known + play(0, 1)[0] - known[0] - path[0], axis=1)
        if (found := next(filter(starts_right, np.argsort(misses).tolist()), None)) is None:
            return None
        alike = np.flatnonzero(np.linalg.norm(known - known[found], axis=1) <= _ALIKE_METRES)
        if len(alike) == 1:
            return int(found)
        errors = {
            scene: np.linalg.norm(play(scene, len(path)) - path, axis=1).max()
            for scene in filter(starts_right, alike.tolist())
        }
        best, *others = sorted(errors, key=errors.__getitem__)
        plain = not others or errors[others[0]] > 10 * max(errors[best], _SAME_METRES)
        return int(best) if plain else None
