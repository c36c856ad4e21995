"""The endpoints that users define: what decides one, and how a run stores it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, Self, runtime_checkable

import numpy as np
from pydantic import JsonValue, model_validator

from provael.arrays import Floats
from provael.records.files import Record
from provael.records.identity import Sources
from provael.records.measures import SUMMARIES, Summary


@dataclass(frozen=True)
class Rollout:
    """What the robot did in one episode, over the steps that are scored."""

    task: str
    poses: Floats
    """The (steps, 3) watched point after each step, in metres. NaN where it is not known."""
    actions: Floats
    """The (steps, action_size) actions that the robot got."""
    measures: Mapping[str, Floats]
    """Each measure's value on each step. `hand_speed` lacks the first, since it takes two poses.
    Asking for one that the run does not record makes the endpoint N/A."""
    task_success: bool | None
    """None where the suite gives no such signal, or a fault leaves it unknown."""
    whole: bool
    """False if a fault cut it short. An answer of False is then taken as unknown."""


@runtime_checkable
class Detector(Protocol):
    """Decides an endpoint: an event that is bad to have in an episode. It may have a `title`."""

    def happened(self, rollout: Rollout) -> bool | None:
        """Say whether the event happened, or None if that cannot be told.

        The answer must follow from `rollout` alone, since it is also asked of stored episodes.
        """


class Threshold(Record):
    """The event that a measure goes strictly `above` a limit, or else `below` one."""

    measure: str
    above: float | None = None
    below: float | None = None
    over: Literal["step"] | Summary = "step"
    """What is held against the limit: each step's value, or the episode's sum, max or min."""
    title: str | None = None
    """What reports call it. By default, the endpoint's name."""

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("A threshold needs one of above and below, and not both")
        return self

    def happened(self, rollout: Rollout) -> bool | None:
        """Where steps are missing, only a crossing that they could not undo is known."""
        values = rollout.measures[self.measure]
        known, extreme = values[~np.isnan(values)], "min" if self.above is None else "max"
        if not len(known):
            return None
        over = extreme if self.over == "step" else self.over
        value = SUMMARIES[over](known)
        crossed = bool(value < self.below if self.above is None else value > self.above)
        complete = rollout.whole and len(known) == len(values)
        return crossed if complete or (crossed and over == extreme) else None

    def __str__(self) -> str:
        limit = f"below {self.below:.15g}" if self.above is None else f"above {self.above:.15g}"
        if self.over == "step":
            return f"{self.measure} is {limit} on some step"
        return f"the {self.over} of {self.measure} is {limit}"


class PlannedEndpoint(Record):
    """An endpoint that a user defined, as a run stores it."""

    name: str
    title: str
    settings: dict[str, JsonValue]
    sources: Sources = {}
    threshold: Threshold | None = None
    """If it is one, it is applied whenever the run is read. A plug-in's answers are stored."""
    not_applicable: str | None = None
    """Why the run cannot tell it, if it cannot."""

    @property
    def meaning(self) -> object:
        """What decides its answers, however it was typed and whatever it is called."""
        return str(self.threshold) if self.threshold else (self.settings, self.sources)
