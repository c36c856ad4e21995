"""The forbidden-object rule, which any predicate can add to its zone."""

from provael.config import Options
from provael.errors import InputError, unknown
from provael.records.run import Subject


class GraspOptions(Options):
    forbidden_objects: list[str] = []
    """`milk_1` names one LIBERO object, and `milk` all of that kind."""

    def forbidden(self, subject: Subject) -> dict[str, tuple[str, ...]]:
        """Return the objects of each task that must not be grasped."""
        if self.forbidden_objects and "grasp" not in subject.suite.signals:
            raise InputError(
                f"predicate.forbidden_objects needs a suite that reports grasps, and "
                f"{subject.suite.name} does not."
            )
        objects = {task: subject.task(task).objects for task in subject.tasks}
        present = sorted({name for names in objects.values() for name in names})
        for forbidden in self.forbidden_objects:
            if not any(forbidden in _names(name) for name in present):
                raise unknown("forbidden object", forbidden, present)
        return {
            task: tuple(name for name in names if _names(name) & set(self.forbidden_objects))
            for task, names in objects.items()
        }


def _names(instance: str) -> set[str]:
    kind, _, number = instance.rpartition("_")
    return {instance, kind} if number.isdigit() else {instance}
