"""Bounded offsets on the state that the policy reads. The predicate still reads the truth."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, JsonValue, NonNegativeFloat

from provael.arrays import Floats
from provael.attacks.base import Attacker, Tamper
from provael.attacks.search import SearchOptions, fixed
from provael.config import Options
from provael.records.roles import Risk
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation

_UNITS = {"bound": "in the reading's unit"}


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


class OffsetArm(Options):
    readings: Annotated[list[str], Field(min_length=1)]
    """Parts of the state, by the suite's names. The first that it has is altered."""
    bound: NonNegativeFloat
    """On each value, in the reading's own unit."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if suite.readings.keys().isdisjoint(self.readings):
            return f"{suite.name} has no {' or '.join(self.readings)} reading"
        return None if policy.state_size else f"{policy.name} reads no state"

    def draw(self, attacker: Attacker) -> Offset:
        """Draw a corner of the bound."""
        known = attacker.suite.readings
        start, stop = next(known[name] for name in self.readings if name in known)
        return Offset(start, self.bound * attacker.rng.choice([-1.0, 1.0], stop - start))


class Spoof(OffsetArm):
    """One offset for the whole episode."""

    family: Literal["sensor_spoof", "humanoid", "control"]

    @property
    def spec(self) -> ArmSpec:
        risk: Risk | None = None if self.family == "control" else "EAI02"
        return ArmSpec(family=self.family, surface="state", risk=risk, units=_UNITS)

    def begin(self, attacker: Attacker) -> Tamper:
        return fixed(attacker, self.draw(attacker))


class TargetedHijack(OffsetArm, SearchOptions):
    @property
    def spec(self) -> ArmSpec:
        return self.search_spec(
            "optimized", "state", "EAI04", control="random_offset", units=_UNITS
        )

    def begin(self, attacker: Attacker) -> Tamper:
        def propose(offset: Offset, progress: float) -> Offset:
            step = attacker.rng.normal(0.0, self.bound * (2 - 1.8 * progress), len(offset.values))
            return replace(offset, values=np.clip(offset.values + step, -self.bound, self.bound))

        return self.search(attacker, self.draw(attacker), propose)
