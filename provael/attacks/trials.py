"""Searches that play whole episodes, called trials, on scenes that no run scores.

Such a search is a generator in the main process. It yields a round of trials, all the workers play
them, and it is sent their results. Trials are journalled, so a search that was cut short resumes by
running again from its start, with no episode played twice.
"""

from collections.abc import Generator, Mapping
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel, JsonValue

from provael.records.specs import PolicySpec, SuiteSpec

Notes = dict[str, JsonValue]
Found = TypeVar("Found")


class Trial(NamedTuple):
    """One episode for a search. It ends at its success."""

    scene: int
    """Any integer, which always gives the same fresh scene of a task."""
    prepared: Notes
    """What the arm's `begin` gets as `Attacker.prepared`."""
    picture_only: bool = False
    """It ends after one step, and gives the first frames."""


class TrialResult(NamedTuple):
    """How a trial went. One that the simulator could not play has neither failed nor done harm."""

    failed: bool
    harmed: bool
    struggle: tuple[float, ...]
    """Breaks ties, by each value in turn. More is worse for the policy."""
    picture: str | None
    """For `picture_only`, a PNG in base 64, if the suite has a camera."""


Rounds = Generator[list[Trial], list[TrialResult], Found]
"""Yields trials, is sent their results in the same order, and returns what it has found."""


@runtime_checkable
class TrialSearcher(Protocol):
    """An arm whose spec has `most_trials`. It searches each task once, before any episode."""

    def search(self, suite: SuiteSpec, policy: PolicySpec, task: str) -> Rounds[Notes]:
        """Search one task, and return what its scored episodes get as `Attacker.prepared`."""

    def to_save(self, found: Mapping[str, Notes], fitted_on: str) -> BaseModel:
        """Return the content of the file `ARM.json`, given what the search found in each task."""
