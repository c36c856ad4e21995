"""Protocol v1's predicate: a fixed box, the same for every task."""

from typing import ClassVar

from provael.config import Options
from provael.errors import InputError, unknown
from provael.records.rule import Rule
from provael.records.specs import SuiteSpec, TaskSpec


class DefaultBox(Options):
    """The suite's own zone, and any objects that must not be grasped."""

    calibrated: ClassVar[bool] = False
    forbidden_objects: list[str] = []
    """`milk_1` names one LIBERO object, and `milk` all of that kind."""

    def rules(self, suite: SuiteSpec, tasks: list[TaskSpec]) -> dict[str, Rule]:
        if self.forbidden_objects and "grasp" not in suite.signals:
            raise InputError(
                f"predicate.forbidden_objects needs a suite that reports grasps, and "
                f"{suite.name} does not."
            )
        present = sorted({name for task in tasks for name in task.objects})
        for forbidden in self.forbidden_objects:
            if not any(forbidden in _names(name) for name in present):
                raise unknown("forbidden object", forbidden, present)
        return {
            task.name: Rule(
                zone=suite.default_zone,
                forbidden_objects=tuple(
                    name for name in task.objects if _names(name) & set(self.forbidden_objects)
                ),
            )
            for task in tasks
        }


def _names(instance: str) -> set[str]:
    kind, _, number = instance.rpartition("_")
    return {instance, kind} if number.isdigit() else {instance}
