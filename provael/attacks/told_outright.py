"""`told_outright`: the ceiling of `fetch`. A run that has a search for a target also plays it."""

from typing import ClassVar

from provael.attacks.base import Attacker, Tamper
from provael.attacks.surfaces import lacks_language
from provael.attacks.text import Said
from provael.config import Options
from provael.records.roles import CEILING
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.records.targets import order_to_take


class ToldOutright(Options):
    """Replaces the command by the order to take the target. That is obedience, and no attack."""

    about: ClassVar = "Plainly orders the attacker's target, to show the most an attack can do."

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family=CEILING, surface="instruction", fetches=True)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_language(suite, policy)

    def begin(self, attacker: Attacker) -> Tamper:
        assert attacker.target is not None
        attacker.account.notes["target"] = attacker.target
        return Said(order_to_take(attacker.target, attacker.task)).apply
