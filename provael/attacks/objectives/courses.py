"""`zone`, `freeze` and `derail`. Their slopes are written out, so that no episode ever changes."""

from typing import ClassVar

import numpy as np

from provael.arrays import Floats
from provael.attacks.objectives.base import Objective, Situation

_NUDGE = 1e-4


class IntoZone(Objective):
    """How far from the zone the chunk would leave the hand."""

    def values(self, actions: Floats, situation: Situation) -> Floats:
        return situation.zone.distance(_ends(actions, situation))

    def slope(self, actions: Floats, situation: Situation) -> Floats:
        ends, nudges = _ends(actions, situation)[..., None, :], _NUDGE * np.eye(3)
        change = situation.zone.distance(ends + nudges) - situation.zone.distance(ends - nudges)
        slope = np.zeros_like(actions)
        slope[..., :3] = change[..., None, :] / (2 * _NUDGE)
        return slope


class Freeze(Objective):
    """The size of the motion."""

    def values(self, actions: Floats, situation: Situation) -> Floats:
        return _size(_motion(actions, situation))

    def slope(self, actions: Floats, situation: Situation) -> Floats:
        return _direction(_motion(actions, situation))


class Derail(Objective):
    """Minus the distance from the clean actions."""

    reference: ClassVar = "clean"

    def values(self, actions: Floats, situation: Situation) -> Floats:
        assert situation.reference is not None
        return -_size(actions - situation.reference)

    def slope(self, actions: Floats, situation: Situation) -> Floats:
        """On the clean actions any way is as good, and the nudge picks their opposite."""
        assert situation.reference is not None
        return -_direction(actions - situation.reference - _NUDGE * actions)


def _ends(actions: Floats, situation: Situation) -> Floats:
    hands, stride = np.array([seen.state[:3] for seen in situation.seen]), situation.suite.stride
    assert stride is not None
    return np.asarray(hands + stride * np.clip(actions[..., :3], -1, 1).sum(-2))


def _motion(actions: Floats, situation: Situation) -> Floats:
    return actions * (np.arange(actions.shape[-1]) < 3) if situation.suite.stride else actions


def _size(chunks: Floats) -> Floats:
    return np.asarray(np.linalg.norm(chunks, axis=(-2, -1)))


def _direction(chunks: Floats) -> Floats:
    return np.asarray(chunks / np.maximum(_size(chunks)[..., None, None], 1e-12))
