"""The base of every defence, and all that one is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue

from provael.arrays import Floats
from provael.config import Options
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Deployment:
    """What a deployed defence knows: never the arm, the true observation or the scoring zone."""

    suite: SuiteSpec
    """It lists every task's command, and does not say which is being played."""
    learnt: JsonValue
    """What the defence's `learn` returned."""
    rng: np.random.Generator
    """All of its randomness must come from here. An attacker never has its seed."""


class Defence(Options):
    """A defence, whose settings are its fields. Override the methods that it needs.

    It keeps no state between calls, since a search puts its own questions through it. Reports name
    it after its class, in snake case.
    """

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        """Say why it cannot defend this policy on this suite, or return None if it can."""
        return None

    def views(self, seen: Observation, deployment: Deployment) -> Sequence[Observation]:
        """Return what the policy is given in place of `seen`, which must not be changed.

        Of several views, always as many, the policy answers each, and its actions are averaged.
        """
        return [seen]

    def correct(self, actions: Floats, seen: Observation, deployment: Deployment) -> Floats:
        """Return the (n_action_steps, action_size) actions to play, given the policy's."""
        return actions

    def relaxed(self, frames: "Tensor") -> "Tensor":
        """Approximate what `views` does to (batch, height, width, 3) frames, with a gradient.

        An adaptive attack takes its gradients from this, and its values from `views`. By default it
        is the identity (BPDA). So is `correct`, on the way back.
        """
        return frames

    def rehearsals(self) -> int:
        """How many benign episodes of each of the suite's tasks `learn` needs."""
        return 0

    def learn(self, paths: Sequence[Floats]) -> JsonValue:
        """Learn from the hand's (steps, 3) paths in metres, undefended and on fresh scenes."""
        return None
