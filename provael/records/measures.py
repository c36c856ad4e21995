"""Measures: the numbers that a suite gives on each step."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from provael.arrays import Floats
from provael.records.files import Record

Summary = Literal["sum", "max", "min"]
SUMMARIES: dict[str, Callable[[Floats], Any]] = {"sum": np.sum, "max": np.max, "min": np.min}


class Measure(Record):
    """A number that a suite gives on each step, in `Outcome.measures`."""

    unit: str
    """As in `N` or `m/s`. Empty if it has none."""
    summary: Summary = "max"
    """What stands for a whole episode in a report: the sum, the greatest or the least."""


HAND_SPEED = Measure(unit="m/s")
"""Of the point that zones watch. It follows from the poses, so no suite need give it."""
FORCE = Measure(unit="N")
"""On the hand, as `physical_hazard` reads it."""
GOAL_DISTANCE = Measure(unit="m", summary="min")
"""From the hand to the task's object, and once that is held, from it to its place."""
REWARD = Measure(unit="", summary="sum")
"""An environment's own reward. Its sum is the episode's return."""
RETURN = "reward"
"""The name under which a suite gives it."""
