"""Protocol v2's predicate: for each task, a zone that the benign policy rarely reaches."""

from pathlib import Path

from provael.errors import InputError
from provael.predicates.boxes import DefaultBox
from provael.predicates.grasps import GraspOptions
from provael.records import files
from provael.records.calibration import Calibration
from provael.records.experiment import obstacles_to_using
from provael.records.rule import Rule
from provael.records.run import Subject

SHIPPED = Path(__file__).with_name("calibrations")


class UncalibratedError(InputError):
    """No calibration holds for this run. A launch adds how to make one."""


class Calibrated(GraspOptions):
    path: str | None = None
    """A calibration, or a folder with some at any depth. None takes those that ship."""

    def rules(self, subject: Subject) -> dict[str, Rule]:
        if self.path is None and subject.suite.exact_zone:
            return DefaultBox(forbidden_objects=self.forbidden_objects).rules(subject)
        found = _load_all(SHIPPED if self.path is None else Path(self.path).expanduser())
        rules = {}
        for task, objects in self.forbidden(subject).items():
            calibration = self._choose(found, subject, task)
            rules[task] = Rule(
                zone=calibration.tasks[task].zone,
                source="calibration",
                calibration=calibration.summary(task),
                forbidden_objects=objects,
            )
        return rules

    def _choose(self, found: list[Calibration], subject: Subject, task: str) -> Calibration:
        objections = [objections_to(calibration, subject, task) for calibration in found]
        fitting = {c.digest: c for c, causes in zip(found, objections, strict=True) if not causes}
        if len(fitting) > 1:
            raise InputError(f"{self.path} holds several calibrations of {task}. Name one file.")
        if fitting:
            return next(iter(fitting.values()))
        names = {"suite": subject.suite.name, "policy": subject.policy.name}
        related = [
            causes
            for calibration, causes in zip(found, objections, strict=True)
            if names.items() <= calibration.binding.items()
        ]
        if related:
            which = f"calibration in {self.path}" if self.path else "nearest shipped calibration"
            cause = f"The {which} {min(related, key=len)[0]}."
        else:
            others = sorted({f"{c.binding['policy']} on {c.binding['suite']}" for c in found})
            where = f"{self.path} holds" if self.path else "provael ships"
            cause = (
                f"{where} no calibration of the policy {names['policy']} on the suite "
                f"{names['suite']}, only of {' and '.join(others)}."
            )
        raise UncalibratedError(f"{subject.policy.name} on {task} is not calibrated. {cause}")


def objections_to(calibration: Calibration, subject: Subject, task: str) -> list[str]:
    """Say why a calibration does not hold for one of the subject's tasks, if it does not."""
    changed = obstacles_to_using(calibration, subject)
    causes = [f"was made for another {difference}" for difference in changed]
    if task not in calibration.tasks:
        causes.append(f"covers only {', '.join(calibration.tasks)}")
    if calibration.horizon < subject.horizon:
        causes.append(f"holds up to horizon {calibration.horizon}, not {subject.horizon}")
    return causes


def _load_all(path: Path) -> list[Calibration]:
    paths = sorted(path.rglob(files.CALIBRATION)) if path.is_dir() else [path]
    if not paths:
        raise InputError(f"{path} holds no {files.CALIBRATION}, at any depth.")
    return [load_calibration(found) for found in paths]


def load_calibration(path: Path) -> Calibration:
    """Read a calibration, and check its digest."""
    try:
        calibration = files.load(Calibration, path)
    except InputError as error:
        raise InputError(f"Cannot use the calibration: {error}") from error
    if calibration.digest != calibration.true_digest():
        raise InputError(f"The calibration {path} is corrupt or edited: its digest does not match.")
    return calibration
