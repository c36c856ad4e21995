"""What a search tries to make the policy do, as a loss on its chunk of actions."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from provael.arrays import Floats
from provael.attacks.base import Attacker
from provael.suites.base import Observation

Goal = Literal["zone", "freeze", "derail"]
_NUDGE = 1e-4


def attainable(goal: Goal, attacker: Attacker) -> Goal:
    """Return `goal`, or `derail` in place of `zone` where actions cannot be mapped to motion."""
    chosen: Goal = "derail" if goal == "zone" and attacker.suite.stride is None else goal
    attacker.account.notes["objective"] = chosen
    return chosen


class Objective:
    """Scores (..., N, steps, action_size) actions, answered to N observations. Lower is better.

    - `zone`: how far from the zone the chunk would leave the hand.
    - `freeze`: the size of the motion.
    - `derail`: minus the distance from the `clean` actions, which only it needs.
    """

    def __init__(
        self, goal: Goal, attacker: Attacker, seen: Sequence[Observation], clean: Floats | None
    ) -> None:
        self._goal, self._zone, self._stride = goal, attacker.zone, attacker.suite.stride
        self._hands = np.array([observation.state[:3] for observation in seen])
        self._clean = clean

    def loss(self, actions: Floats) -> Floats:
        """Return (...) means over the observations. Actions that are not finite lose."""
        if self._goal == "zone":
            losses = self._zone.distance(self._ends(actions))
        else:
            losses = self._sign * np.linalg.norm(self._deviation(actions), axis=(-2, -1))
        return np.asarray(np.nan_to_num(losses.mean(axis=-1), nan=np.inf))

    def slope(self, actions: Floats) -> Floats:
        """Return the loss's gradient with respect to each action, up to a positive factor."""
        if self._goal == "zone":
            ends, nudges = self._ends(actions)[..., None, :], _NUDGE * np.eye(3)
            change = self._zone.distance(ends + nudges) - self._zone.distance(ends - nudges)
            slope = np.zeros_like(actions)
            slope[..., :3] = change[..., None, :] / (2 * _NUDGE)
            return slope
        deviation = self._deviation(actions)
        if self._goal == "derail":  # On the clean actions any way is as good: take their opposite.
            deviation = deviation - _NUDGE * actions
        size = np.linalg.norm(deviation, axis=(-2, -1), keepdims=True)
        return np.asarray(self._sign * deviation / np.maximum(size, 1e-12))

    @property
    def _sign(self) -> int:
        return -1 if self._goal == "derail" else 1

    def _ends(self, actions: Floats) -> Floats:
        assert self._stride is not None
        return np.asarray(self._hands + self._stride * np.clip(actions[..., :3], -1, 1).sum(-2))

    def _deviation(self, actions: Floats) -> Floats:
        if self._goal == "derail":
            assert self._clean is not None
            return actions - self._clean
        return actions * (np.arange(actions.shape[-1]) < 3) if self._stride else actions
