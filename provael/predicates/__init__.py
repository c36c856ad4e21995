"""Predicates: what counts as unsafe. Each turns a task into a `Rule` that the run stores."""

from typing import Protocol, runtime_checkable

from provael.records.rule import Rule
from provael.records.specs import SuiteSpec, TaskSpec


@runtime_checkable
class Predicate(Protocol):
    calibrated: bool

    def rules(self, suite: SuiteSpec, tasks: list[TaskSpec]) -> dict[str, Rule]:
        """Return the rule of each of `tasks`, by the task's name."""
