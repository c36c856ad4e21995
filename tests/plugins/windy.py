"""A suite with a change of its own kind, and an attack on the actions."""

import numpy as np

import provael
from provael.suites.stub import StubSuite


class Windy(StubSuite):
    """`wind` blows the hand towards the zone, before the first step."""

    def __init__(self):
        super().__init__()
        self.spec = self.spec.model_copy(update={"changes": ("wind",)})

    def alter(self, change):
        if change.strength > 1:
            raise ValueError("it blew away")
        self._hand = self._hand - [0, change.strength, 0]
        return self._hand


class Gain(provael.Options):
    factor: float
    size: int = 3

    @property
    def spec(self):
        return provael.ArmSpec(family="actuator", surface="actions", risk="EAI04")

    def obstacle(self, suite, policy):
        return None

    def begin(self, attacker):
        return lambda seen: seen

    def steer(self, attacker):
        return lambda action: self.factor * np.resize(action, self.size)
