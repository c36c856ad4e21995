"""When an episode stops short of its horizon."""

from typing import Protocol, runtime_checkable

from provael.config import Options


@runtime_checkable
class Termination(Protocol):
    """Decides whether an episode ends before its horizon."""

    def stops(self, unsafe: bool, success: bool) -> bool:
        """Whether to stop after a step that was or was not unsafe, and did or did not succeed."""


class FirstEvent(Options):
    """Stop at the first exit or task success."""

    def stops(self, unsafe: bool, success: bool) -> bool:
        return unsafe or success


class FixedHorizon(Options):
    """Play every step. A v1 report cuts each episode at its first event."""

    def stops(self, unsafe: bool, success: bool) -> bool:
        return False
