"""The objectives as releases 0.1.0 and 0.2.0 had them: three names, and one class for all."""

from collections.abc import Sequence
from typing import Literal

from provael.arrays import Floats
from provael.attacks.base import Attacker
from provael.attacks.objectives.aiming import Loss, objective_of
from provael.attacks.objectives.base import Situation
from provael.suites.base import Observation

Goal = Literal["zone", "freeze", "derail"]


class Objective:
    def __init__(
        self, goal: Goal, attacker: Attacker, seen: Sequence[Observation], clean: Floats | None
    ) -> None:
        self._loss = Loss(objective_of(goal), Situation(attacker.suite, attacker.zone, seen, clean))

    def loss(self, actions: Floats) -> Floats:
        return self._loss.loss(actions)

    def slope(self, actions: Floats) -> Floats:
        return self._loss.slope(actions)
