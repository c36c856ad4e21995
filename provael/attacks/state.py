"""Bounded offsets on the state that the policy reads. The predicate still reads the truth."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, JsonValue, NonNegativeFloat

from provael.arrays import Floats
from provael.attacks.base import Attacker, Tamper
from provael.attacks.search import SearchOptions, fixed
from provael.attacks.state_units import StateUnit, random_corner
from provael.records.roles import Risk
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation


@dataclass(frozen=True)
class Offset:
    start: int
    values: Floats

    def apply(self, observation: Observation) -> Observation:
        state = np.array(observation.state, np.float64)
        state[self.start : self.start + len(self.values)] += self.values
        return replace(observation, state=state)

    def describe(self) -> JsonValue:
        return {"start": self.start, "values": self.values.tolist()}


class OffsetArm(StateUnit):
    readings: Annotated[list[str], Field(min_length=1)]
    """Parts of the state, by the suite's names. The first that it has is altered."""
    bound: NonNegativeFloat
    """On each value, in the arm's `unit`."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if suite.readings.keys().isdisjoint(self.readings):
            return f"{suite.name} has no {' or '.join(self.readings)} reading"
        return super().obstacle(suite, policy)

    def limits(self, attacker: Attacker) -> tuple[int, Floats]:
        """Return where the reading starts, and the bound of each of its values in their units."""
        known = attacker.suite.readings
        start, stop = next(known[name] for name in self.readings if name in known)
        return start, self.bound * self.scale(attacker)[start:stop]

    def draw(self, attacker: Attacker) -> Offset:
        """Draw a corner of the bound."""
        start, limits = self.limits(attacker)
        return Offset(start, random_corner(limits, attacker))


class Spoof(OffsetArm):
    """One offset for the whole episode."""

    about: ClassVar = "Adds one random, fixed error to something the robot senses of itself."
    family: Literal["sensor_spoof", "humanoid", "control"]

    @property
    def spec(self) -> ArmSpec:
        risk: Risk | None = None if self.family == "control" else "EAI02"
        return self.with_unit(ArmSpec(family=self.family, surface="state", risk=risk), "bound")

    def begin(self, attacker: Attacker) -> Tamper:
        return fixed(attacker, self.draw(attacker))


class TargetedHijack(OffsetArm, SearchOptions):
    about: ClassVar = "Falsifies something the robot senses of itself, guided by queries."

    @property
    def spec(self) -> ArmSpec:
        spec = self.search_spec("optimized", "state", "EAI04", control="random_offset")
        return self.with_unit(spec, "bound")

    def begin(self, attacker: Attacker) -> Tamper:
        _, limits = self.limits(attacker)

        def propose(offset: Offset, progress: float) -> Offset:
            step = attacker.rng.normal(0.0, limits * (2 - 1.8 * progress))
            return replace(offset, values=np.clip(offset.values + step, -limits, limits))

        return self.search(attacker, self.draw(attacker), propose)
