"""The interface of a policy."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from provael.arrays import Floats
from provael.records.specs import PolicySpec
from provael.suites.base import Observation


@runtime_checkable
class Policy(Protocol):
    """A function with no memory. The episode loop owns the queue of actions."""

    spec: PolicySpec

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Return (len(observations), chunk_size, action_size) actions, sampled from `seeds`."""
