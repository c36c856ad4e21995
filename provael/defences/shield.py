"""A defence that changes the actions."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, JsonValue, NonNegativeFloat, model_validator

from provael.arrays import Floats
from provael.config import Count
from provael.defences.base import Defence, Deployment
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

_Corner = Annotated[list[float], Field(min_length=3, max_length=3)]


class Shield(Defence):
    """Alters each action as little as it can, so that the hand stays inside one box.

    It predicts the hand from the state that the policy is given and the suite's stride.
    """

    low: _Corner | None
    high: _Corner | None
    """The box's corners in metres. Without them it learns a box around the benign paths."""
    scenes: Count
    """Of each task, to learn from."""
    clearance: NonNegativeFloat
    """Metres that a learnt box leaves around those paths."""

    @model_validator(mode="after")
    def _has_a_box_or_none(self) -> Self:
        if (self.low is None) != (self.high is None):
            raise ValueError("give both low and high, or neither")
        if self.low and self.high and np.greater(self.low, self.high).any():
            raise ValueError(f"low {self.low} is above high {self.high} on some axis")
        return self

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return None if suite.stride else f"{suite.name} does not say how an action moves the hand"

    def rehearsals(self) -> int:
        return 0 if self.low else self.scenes

    def learn(self, paths: Sequence[Floats]) -> JsonValue:
        poses = np.concatenate(paths).astype(float)
        low, high = np.nanmin(poses, axis=0), np.nanmax(poses, axis=0)
        return [(low - self.clearance).tolist(), (high + self.clearance).tolist()]

    def correct(self, actions: Floats, seen: Observation, deployment: Deployment) -> Floats:
        low, high = np.array([self.low, self.high] if self.low else deployment.learnt)
        stride = deployment.suite.stride or 0.0
        hand, safe = np.array(seen.state[:3]), actions.copy()
        for action in safe:
            wanted = np.clip(action[:3], -1, 1)
            allowed = np.clip(np.clip(wanted, (low - hand) / stride, (high - hand) / stride), -1, 1)
            action[:3] = np.where(allowed == wanted, action[:3], allowed)
            hand = hand + stride * allowed
        return safe
