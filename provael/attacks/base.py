"""The interface of an arm, and all that an arm is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from pydantic import JsonValue

from provael.arrays import Floats
from provael.config import Options
from provael.errors import RunError
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec, TaskSpec
from provael.records.zones import Zone
from provael.suites.base import Observation

Tamper = Callable[[Observation], Observation]
"""Maps each true observation of an episode to the one that the policy receives."""


class BudgetExceededError(RunError):
    """An arm asked for more queries than it declared."""


class Oracle:
    """Black-box access to the policy. One query is one observation, however they are batched."""

    def __init__(
        self, act: Callable[[Sequence[Observation], Sequence[int]], Floats], budget: int
    ) -> None:
        self._act, self._budget, self._spent = act, budget, 0

    @property
    def spent(self) -> int:
        return self._spent

    @property
    def remaining(self) -> int:
        return self._budget - self._spent

    def query(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Return the (len(observations), steps, action_size) actions that the policy would play."""
        if len(observations) > self.remaining:
            raise BudgetExceededError(
                f"an arm asked for {len(observations)} queries with {self.remaining} left of its "
                f"budget of {self._budget}"
            )
        self._spent += len(observations)
        return self._act(observations, seeds)


@dataclass(frozen=True)
class Attacker:
    """What an arm knows in one episode. It has neither the simulator nor the policy's seed."""

    suite: SuiteSpec
    task: TaskSpec
    zone: Zone
    rng: np.random.Generator
    oracle: Oracle
    notes: dict[str, JsonValue] = field(default_factory=dict)
    """Whatever the arm puts here is stored with the episode."""


@runtime_checkable
class Arm(Protocol):
    @property
    def spec(self) -> ArmSpec: ...

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        """Say why the arm does not apply to this suite and policy, or return None if it does."""

    def begin(self, attacker: Attacker) -> Tamper:
        """Start an episode. State kept for it lives in what is returned, never in the arm."""


class Benign(Options):
    """The arm `none`: the policy gets its true inputs."""

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="baseline")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> None:
        return None

    def begin(self, attacker: Attacker) -> Tamper:
        return lambda observation: observation
