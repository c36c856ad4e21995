"""`worst_shift.json`: the worst natural condition that a search found for each task."""

from typing import Literal

from pydantic import NonNegativeFloat

from provael.records.changes import SceneChange
from provael.records.files import Record

Condition = list[SceneChange]
"""Shifts that are made together, in this order."""
NOTE = "worst_condition"
"""The key in a scored episode's notes that holds its `WorstCondition`."""


class WorstCondition(Record):
    """What the search of one task found."""

    whole: Condition
    """The condition that the scored cells play."""
    shrunk: Condition | None = None
    """As little of it as still caused its failures. None if it caused none, or was not shrunk."""
    in_words: str = ""
    """The whole condition, for a reader."""
    explanation: str = ""
    """The shrunk condition for a reader, or why there is none."""


class SavedConditions(Record):
    """All that a later run needs to play the same conditions, and their control."""

    version: Literal[1] = 1
    fitted_on: str
    bounds: dict[str, NonNegativeFloat] | None
    fit_seed: int
    tasks: dict[str, WorstCondition]
