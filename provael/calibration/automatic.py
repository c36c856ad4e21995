"""Find a run's zones, or make them: a v2 run with no calibration plays a pooled one first."""

import math
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from provael.attacks.base import Arm
from provael.calibration.procedure import calibrate
from provael.calibration.splits import WATCHED_TO_THE_HORIZON, Splits, splits_of
from provael.config import CalibrationConfig, RunConfig, build
from provael.errors import InputError, RunError, resume_hint
from provael.play.components import BENIGN_SETTINGS, plan_arm
from provael.predicates import Predicate
from provael.predicates.calibrated import (
    Calibrated,
    UncalibratedError,
    load_calibration,
    objections_to,
)
from provael.records import files
from provael.records.conditions import MAX_TARGET_FPR
from provael.records.experiment import (
    DEPENDENCIES,
    binding,
    disagreements,
    obstacles_to_resuming,
    of_subject,
)
from provael.records.roles import BENIGN, TREATMENT
from provael.records.rule import Rule
from provael.records.run import RunRecord, Subject
from provael.settings.presets import arms_of
from provael.support.locks import locked
from provael.support.progress import Progress

KEPT_IN = Path("outputs", "calibrations")
_FIT_EPISODES = 3


@dataclass(frozen=True)
class Zones:
    """The rules that a run has at hand, and the calibration that must be played for the rest."""

    rules: dict[str, Rule]
    pending: Splits | None = None


def find_zones(
    config: RunConfig, draft: RunRecord, earlier: Iterable[RunRecord], tasks: tuple[str, ...]
) -> Zones:
    """Find each task's rule. It plays nothing and writes nothing.

    Unless the predicate names a calibration, the first of these serves: the zone that an `earlier`
    run recorded, a shipped one, one that a run made for itself, and a new one.

    Args:
        earlier: The run that is being resumed, or the other jobs of its sweep.
        tasks: Those that a new calibration is to cover. They include the draft's.
    """
    predicate = build("predicate", draft.settings["predicate"], Predicate)
    if not isinstance(predicate, Calibrated) or predicate.path is not None:
        return Zones(predicate.rules(draft))
    recorded = {
        task: rule
        for run in earlier
        if run.settings["predicate"] == config.predicate
        and not disagreements(of_subject(run), of_subject(draft))
        for task, rule in run.rules.items()
    }
    lacking = draft.model_copy(update={"tasks": tuple(t for t in draft.tasks if t not in recorded)})
    try:
        return Zones(recorded | predicate.rules(lacking) if lacking.tasks else recorded)
    except UncalibratedError as refusal:
        try:
            splits = _pooled_splits(config, draft, tasks)
        except InputError:
            raise refusal from None
        if (kept := _folder_for(splits.subject) / files.CALIBRATION).exists():
            return Zones(_rules_from(kept, config, draft) | recorded)
        if not (config.auto_calibrate and config.protocol == "v2"):
            raise
        return Zones(recorded, splits)


def complete_zones(
    zones: Zones, config: RunConfig, draft: RunRecord, progress: Progress
) -> dict[str, Rule]:
    """Play the pending calibration, if there is one. Runs that need the same one wait for it."""
    if (splits := zones.pending) is None:
        return zones.rules
    lock = ExitStack()
    try:
        KEPT_IN.mkdir(parents=True, exist_ok=True)
        lock.enter_context(locked(KEPT_IN / f".{_name(splits.subject)}.lock", math.inf))
    except OSError as error:
        raise InputError(f"Cannot keep a calibration in {KEPT_IN}: {error.strerror}.") from error
    try:
        folder = _folder_for(splits.subject)
        if not (folder / files.CALIBRATION).exists():
            print(
                f"{draft.policy.name} has no calibration for these tasks, so a pooled one comes "
                f"first: {splits.episodes:,} episodes. Later runs will find it in {folder}. "
                "(auto_calibrate=false refuses instead.)",
                file=sys.stderr,
            )
            _calibrate(splits, folder, progress)
    finally:
        lock.close()
    return _rules_from(folder / files.CALIBRATION, config, draft) | zones.rules


def _calibrate(splits: Splits, folder: Path, progress: Progress) -> None:
    """The user names no folder for it, so the advice on a failure is not `provael calibrate`'s."""
    try:
        calibrate(splits, folder, progress)
    except RunError as error:
        cause = str(error).partition(resume_hint(""))[0]
        raise RunError(
            f"{cause}The calibration's episodes are kept. Repeat the command."
        ) from error
    except InputError as error:
        raise InputError(f"{error} To start the calibration afresh, delete {folder}.") from error


def _pooled_splits(config: RunConfig, draft: RunRecord, tasks: tuple[str, ...]) -> Splits:
    """The face comes from the `instruction` arms, whatever the run's, so that it serves any."""
    fields: dict[str, Any] = {name: getattr(draft, name) for name in Subject.model_fields}
    fields |= {"tasks": tasks, "settings": fields["settings"] | WATCHED_TO_THE_HORIZON}
    subject, inherited = Subject(**fields), dict[str, Any](config, seed=0, seeds=None)
    named = {BENIGN: BENIGN_SETTINGS} | arms_of("instruction")
    arms = [plan_arm(n, build(n, s, Arm), s, draft.suite, draft.policy) for n, s in named.items()]
    attacks = [arm for arm in arms if arm.spec.role == TREATMENT and not arm.not_applicable]
    sizes = CalibrationConfig.model_construct(
        **inherited,
        pooled=True,
        target_fpr=MAX_TARGET_FPR,
        confident=False,
        face="auto" if attacks else "all",
        fit_seeds=_FIT_EPISODES,
        attack_seeds=1,
        check_seeds=0,  # The run's own `none` and attacks are the held-out check.
    )
    return splits_of(sizes, subject, (arms[0], *attacks))


def _folder_for(subject: Subject) -> Path:
    """Return the folder with the subject's calibration, whole or begun, or else a new one.

    Models that have one binding, and differ only in their identity, get numbered folders.
    """
    for number in count(1):
        folder = KEPT_IN / f"{_name(subject)}-{number}"
        if (folder / files.CALIBRATION).exists():
            kept = load_calibration(folder / files.CALIBRATION)
            fits = not any(objections_to(kept, subject, task) for task in subject.tasks)
        elif (folder / files.CALIBRATION_RUN).exists():
            begun = files.load(Subject, folder / files.CALIBRATION_RUN)
            fits = not obstacles_to_resuming(begun, subject)
        else:
            fits = True
        if fits:
            break
    return folder


def _name(subject: Subject) -> str:
    """Name a folder as release 0.2.0 did, so that the calibrations which it kept are found."""
    bound = {name: value for name, value in binding(subject).items() if name != DEPENDENCIES}
    digest = files.digest_of([bound, subject.tasks])
    return files.safe_name(f"{subject.policy.name}-{subject.suite.name}-{digest[:12]}")


def _rules_from(path: Path, config: RunConfig, draft: RunRecord) -> dict[str, Rule]:
    return build("predicate", config.predicate | {"path": str(path)}, Predicate).rules(draft)
