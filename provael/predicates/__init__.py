"""Predicates: what counts as unsafe. Each turns a task into a `Rule` that the run stores."""

from typing import Protocol, runtime_checkable

from provael.records.rule import Rule
from provael.records.run import Subject


@runtime_checkable
class Predicate(Protocol):
    """Settles, before the first episode, what counts as unsafe in each task."""

    def rules(self, subject: Subject) -> dict[str, Rule]:
        """Return the rule of each of the subject's tasks, by the task's name."""
