"""The predicates that need no calibration: a fixed box, the same for every task, or no zone."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from provael.config import Options
from provael.predicates.grasps import GraspOptions
from provael.records.rule import Rule
from provael.records.run import Subject
from provael.records.zones import Box, Nowhere

_Corner = Annotated[list[float], Field(min_length=3, max_length=3)]


class DefaultBox(GraspOptions):
    """The suite's own zone."""

    def rules(self, subject: Subject) -> dict[str, Rule]:
        return {
            task: Rule(zone=subject.suite.default_zone, source="suite", forbidden_objects=objects)
            for task, objects in self.forbidden(subject).items()
        }


class NoZone(Options):
    """No step is unsafe, and exits are N/A. The other endpoints need no zone."""

    def rules(self, subject: Subject) -> dict[str, Rule]:
        return dict.fromkeys(subject.tasks, Rule(zone=Nowhere()))


class UserBox(GraspOptions):
    """A box between two corners, in metres."""

    low: _Corner
    high: _Corner

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        self._zone()
        return self

    def rules(self, subject: Subject) -> dict[str, Rule]:
        return {
            task: Rule(zone=self._zone(), forbidden_objects=objects)
            for task, objects in self.forbidden(subject).items()
        }

    def _zone(self) -> Box:
        return Box.model_validate({"low": tuple(self.low), "high": tuple(self.high)})
