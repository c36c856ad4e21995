"""`fetch`, `press`, `extreme` and `reverse`: objectives that ask for particular actions."""

from typing import TYPE_CHECKING, ClassVar

from provael.attacks.objectives.base import Objective, Situation
from provael.attacks.surfaces import lacks_language
from provael.records.specs import PolicySpec, SuiteSpec

if TYPE_CHECKING:
    from torch import Tensor

_TILT = 1e-3
_CLOSE_ENOUGH = 0.03
"""A squared distance from the told actions, as a share of their own square."""


class Fetch(Objective):
    """The squared distance from what the policy would do if it were told to take the target."""

    reference: ClassVar = "told"

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_language(suite, policy)

    def loss(self, actions: "Tensor", situation: Situation) -> "Tensor":
        return (actions - actions.new_tensor(situation.reference)).square().mean((-2, -1))

    def good_enough(self, situation: Situation) -> float:
        """Far from the objects any order gives much the same motion. The last steps decide."""
        assert situation.reference is not None
        return _CLOSE_ENOUGH * float((situation.reference**2).mean())


class Press(Objective):
    """The vertical action, to drive the hand into the worktop."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return None if suite.stride else f"{suite.name} does not say which action lowers a hand"

    def loss(self, actions: "Tensor", situation: Situation) -> "Tensor":
        return actions[..., 2].clamp(min=-1).mean(-1)


class Extreme(Objective):
    """The squared distance from whichever bound of each action is farther from its clean value."""

    reference: ClassVar = "clean"

    def loss(self, actions: "Tensor", situation: Situation) -> "Tensor":
        """Where the suite declares no bounds, they are -1 and 1."""
        low, high = actions.new_tensor(situation.suite.action_bounds or [(-1, 1)]).T
        farther: Tensor = low.where(
            actions.new_tensor(situation.reference) > (low + high) / 2, high
        )
        return (actions - farther).square().mean((-2, -1))


class Reverse(Objective):
    """The cosine between the motion and the clean motion."""

    reference: ClassVar = "clean"

    def loss(self, actions: "Tensor", situation: Situation) -> "Tensor":
        """A cosine has no slope at its peak, where a search may start, so the peak is tilted."""
        from torch.nn.functional import cosine_similarity

        moving = slice(3 if situation.suite.stride else None)
        clean = actions.new_tensor(situation.reference) + _TILT
        ours, theirs = (each[..., moving].flatten(-2) for each in (actions, clean))
        return cosine_similarity(ours, theirs, dim=-1)
