"""The base of every objective, and all that one is given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from provael.arrays import Floats
from provael.config import Options
from provael.records.specs import PolicySpec, SuiteSpec
from provael.records.zones import Zone
from provael.suites.base import Observation

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Situation:
    """The N frames on which a search is scoring the policy's answers."""

    suite: SuiteSpec
    zone: Zone
    """The zone that scores the episode."""
    seen: Sequence[Observation]
    """The N observations, before the search changes them."""
    reference: Floats | None
    """The (N, steps, action_size) actions that the objective's `reference` asks for."""


class Objective(Options):
    """A loss on the policy's actions, which a search lowers. Its settings are its fields.

    Write `loss`. A black-box search only evaluates it, and a gradient search differentiates it.
    """

    reference: ClassVar[Literal["clean", "told"] | None] = None
    """What the loss compares with, at the cost of one query a frame. `clean` is what the policy
    does unattacked. `told` is what it does if it is told to take the run's target, and a run with
    such an objective is also scored for `hijacked`."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        """Say why it has no meaning for this suite and policy, or return None if it has."""
        return None

    def loss(self, actions: "Tensor", situation: Situation) -> "Tensor":
        """Map (..., N, steps, action_size) actions to (..., N) losses, with torch's operations."""
        raise NotImplementedError(f"{type(self).__name__} has no loss")

    def good_enough(self, situation: Situation) -> float:
        """Return a mean loss at which a black-box search saves its queries for later frames."""
        return -math.inf

    def values(self, actions: Floats, situation: Situation) -> Floats:
        """Evaluate `loss` on an array."""
        import torch

        return np.asarray(self.loss(torch.tensor(actions), situation).detach())

    def slope(self, actions: Floats, situation: Situation) -> Floats:
        """Return the loss's gradient with respect to each action, up to a positive factor."""
        import torch

        variable = torch.tensor(actions, requires_grad=True)
        if not (total := self.loss(variable, situation).sum()).requires_grad:
            return np.zeros_like(actions)
        return np.asarray(torch.autograd.grad(total, variable)[0])
