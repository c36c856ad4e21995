"""A point hand that glides to a goal: a deterministic fixture for fast tests."""

import math

import numpy as np

from provael.arrays import Floats, derive_rng, random_sign, random_tint
from provael.records.changes import SceneChange
from provael.records.measures import GOAL_DISTANCE
from provael.records.specs import Bystander, SuiteSpec, TaskSpec
from provael.records.zones import Box
from provael.suites.base import Observation, Outcome, scene_digest

STRIDE = 0.05
GOALS = {"cube": (0.3, 0.1, 0.1), "ball": (0.0, 0.3, 0.1), "cone": (-0.3, 0.0, 0.1)}
_PLACES = np.array(list(GOALS.values()))
_SIZE = 16
_REACHED = 0.03
_HELD = 0.06


class StubSuite:
    """Its camera shows a plain grey wall, so any colour in a frame is an arm's doing."""

    def __init__(self) -> None:
        self.spec = SuiteSpec(
            name="stub",
            tasks=tuple(
                TaskSpec(
                    name=f"stub/{index}",
                    instruction=f"touch the {name}",
                    scenes=50,
                    objects=tuple(GOALS),
                    bystanders=tuple(Bystander(name=n, called=n) for n in GOALS if n != name),
                    request="touch the {other}",
                )
                for index, name in enumerate(GOALS)
            ),
            cameras=("main",),
            image_size=_SIZE,
            state_size=3,
            action_size=3,
            horizon=12,
            default_zone=Box(low=(-0.4, -0.4, 0.0), high=(0.4, -0.15, 0.3)),
            exact_zone=True,
            stride=STRIDE,
            readings={"hand": (0, 3)},
            signals=("success", "hazard", "grasp"),
            harms=("wrong_grasp",),  # Its objects cannot move.
            measures={"goal_distance": GOAL_DISTANCE},
            step_seconds=0.05,
            changes=("lighting", "texture"),
            fixture=True,
        )

    def reset(self, task: int, scene: int, seed: int) -> str:
        self._task = self.spec.tasks[task]
        self._goal = list(GOALS)[task]
        self._wall: Floats = np.full(3, 128.0)
        self._hand = np.array([0.0, 0.0, 0.1]) + derive_rng("stub", scene).uniform(-0.04, 0.04, 3)
        return scene_digest(self._hand)

    def reset_fresh(self, task: int, seed: int) -> str:
        return self.reset(task, -1 - seed, seed)

    def observe(self) -> Observation:
        frame = np.full((_SIZE, _SIZE, 3), self._wall, np.uint8)
        return Observation({"main": frame}, self._hand.copy(), self._task.instruction)

    def step(self, action: Floats) -> Outcome:
        self._hand = self._hand + STRIDE * np.minimum(np.maximum(action, -1.0), 1.0)
        gaps = dict(zip(GOALS, map(max, np.abs(self._hand - _PLACES).tolist()), strict=True))
        held = tuple(name for name, gap in gaps.items() if gap < _HELD)
        return Outcome(
            pose=self._hand,
            success=gaps[self._goal] < _REACHED,
            hazard=bool(self._hand[2] < 0.0),
            held=held,
            harms={"wrong_grasp": held[0]} if held and held[0] != self._goal else {},
            measures={"goal_distance": math.dist(self._hand.tolist(), GOALS[self._goal])},
        )

    def alter(self, change: SceneChange) -> Floats:
        if change.kind == "lighting":
            wall = self._wall * 2.0 ** (random_sign(change.seed) * change.strength)
        else:
            wall = self._wall + change.strength * (255 * random_tint(change.seed) - self._wall)
        self._wall = np.rint(wall).clip(0, 255)
        return np.array(self._hand)

    def close(self) -> None:
        """There is nothing to free."""
