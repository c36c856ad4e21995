"""One run, from a checked config to its files: plan, play, report."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from provael.calibration.automatic import Zones, complete_zones, find_zones
from provael.comparison.baseline import check_against_baseline, load_baseline
from provael.comparison.runs import compare_studies
from provael.config import RunConfig
from provael.errors import InputError, RunError, unknown
from provael.groups import options
from provael.play.components import planned_settings
from provael.play.folder import check_folder, claim
from provael.play.jobs import jobs
from provael.play.observers import Observer, ProgressObserver, SceneCheck
from provael.play.plan import draft_run, plan_run, with_rules
from provael.play.preparation import learn
from provael.play.schedule import Schedule, UntilDecided, play_rounds
from provael.play.sharing import shared_schedule
from provael.play.sweep_folder import SweepSeat
from provael.play.worker_process import WorkerProcess
from provael.play.workers import WorkerPool
from provael.progress import Progress
from provael.records import files
from provael.records.acceptance import Acceptance, load_acceptance
from provael.records.roles import BENIGN, SHIFT
from provael.records.run import RunRecord
from provael.records.sweep import runs_in
from provael.replay.planning import is_replay, plan_replay
from provael.replay.player import player_for
from provael.report.publish import Findings, assess, load_libraries, publish
from provael.report.read.sources import read_run
from provael.report.write import comparison as written
from provael.scoring.labels import answers_to
from provael.scoring.power import shortcomings
from provael.scoring.verdict import check_gates, check_names

_RESULTS = (files.EPISODES, files.REPORT)
_log = logging.getLogger(__name__)


def plan(config: RunConfig) -> RunRecord:
    """Check all that can be checked, and settle a run whose zones its predicate has at hand."""
    return plan_replay(config) if is_replay(config) else plan_run(config)


@dataclass(frozen=True)
class CheckedRun:
    """A run that has passed every check. Nothing has been played or written for it."""

    draft: RunRecord
    """All that it will play, but for its zones."""
    zones: Zones
    acceptance: Acceptance | None


def check(
    config: RunConfig, folder: Path, judge: bool = True, seat: SweepSeat | None = None
) -> CheckedRun:
    """Check all that can be checked, and find the run's zones or what it takes to make them."""
    acceptance = None if config.acceptance is None else load_acceptance(Path(config.acceptance))
    if config.margin is not None and config.baseline is None and judge:
        raise InputError("margin judges a run against another. Name that in baseline=FOLDER.")
    if config.baseline and Path(config.baseline).expanduser().resolve() == folder.resolve():
        raise InputError("A run cannot be its own baseline. Choose another hydra.run.dir.")
    if acceptance and judge and not is_replay(config):
        check_names(acceptance, [BENIGN, *planned_settings(config)], options("attack"))
    draft = plan_replay(config) if is_replay(config) else draft_run(config, None, acceptance)
    if acceptance:
        _check_criteria(acceptance, draft, judge)
    if config.baseline:
        draft = check_against_baseline(config, draft)
    if is_replay(config):
        zones = Zones(draft.rules)
    elif seat:
        seat.check(draft)
        zones = find_zones(config, draft, runs_in(seat.sweep).values(), seat.tasks_in_all(draft))
    else:
        resumed = [files.load(RunRecord, path) for path in [folder / files.RUN] if path.exists()]
        zones = find_zones(config, draft, resumed, draft.tasks)
        if zones.pending:  # Now, and not after a calibration.
            check_folder(folder / files.RUN, draft, _RESULTS)
    for shortcoming in shortcomings(draft) if judge else ():
        _log.warning("%s", shortcoming)
    return CheckedRun(draft, zones, acceptance)


def execute(
    config: RunConfig,
    folder: Path,
    progress: Progress,
    judge: bool = True,
    *,
    command: Sequence[str] = (),
    seat: SweepSeat | None = None,
    on_start: Callable[[RunRecord, Path], Observer] | None = None,
) -> Findings:
    """Play what `folder` still lacks of the run, and write its reports.

    Args:
        judge: Whether to give a verdict. A sweep judges only its merged report.
        command: The overrides, for the manifest.
        seat: For a job of a sweep, which chooses the folder once it is known what the job plays.
        on_start: Called once the run can no longer be refused. It returns one more observer.
    """
    started = datetime.now(UTC)
    with ExitStack() as held:
        spare = WorkerProcess(config.suite, config.policy)
        held.callback(spare.stop)
        checked = check(config, folder, judge, seat)
        if checked.zones.pending:
            spare.stop()  # It would only take memory from the calibration's workers.
        rules = complete_zones(checked.zones, config, checked.draft, progress)
        run = with_rules(config, checked.draft, rules)
        folder = seat.take(run) if seat else folder
        if config.shared_policy is None and (folder / files.RUN).exists():  # Free memory varies.
            shared = files.load(RunRecord, folder / files.RUN).shared_policy
            run = run.model_copy(update={"shared_policy": shared})
        # Two jobs of a sweep may turn out to play the same run. The second then waits.
        held.enter_context(claim(folder / files.RUN, run, _RESULTS, wait=seat is not None))
        (folder / files.DECISION).unlink(missing_ok=True)
        written.remove(folder)
        observers = [on_start(run, folder)] if on_start else []
        pool = held.enter_context(WorkerPool(run, config, player_for(run), spare, load_libraries))
        _play(run, folder, pool, progress, seat, observers)
        pool.hang_up()
        findings = assess(read_run(folder), checked.acceptance if judge else None)
        publish(findings, folder, started, derived=False, command=command)
    if judge:
        check_something_judged(findings, folder)
    if judge and config.baseline:
        return _with_comparison(findings, config.baseline, config.margin, folder)
    return findings


def _with_comparison(
    findings: Findings, baseline: str, margin: float | None, folder: Path
) -> Findings:
    studies = (load_baseline(baseline), findings.study)
    labels = (f"{baseline} ({studies[0].title})", f"{folder} ({studies[1].title})")
    written.write(comparison := compare_studies(studies, labels, margin), folder)
    return replace(findings, comparison=comparison)


def _play(
    run: RunRecord,
    folder: Path,
    pool: WorkerPool,
    progress: Progress,
    seat: SweepSeat | None,
    others: Sequence[Observer],
) -> None:
    learnt = learn(folder, pool)
    planned = jobs(run, learnt)
    observers: list[Observer] = [SceneCheck()] if run.protocol == "v2" else []
    observers += [ProgressObserver(progress, len(planned)), *others]
    schedule: Schedule = [planned]
    with ExitStack() as undo:
        if run.stop:
            observers.append(schedule := UntilDecided(run, planned))
        elif seat:
            schedule = undo.enter_context(
                closing(shared_schedule(seat.sweep, folder, run, planned))
            )
        play_rounds(schedule, folder / files.EPISODES, pool, observers)


def _check_criteria(acceptance: Acceptance, run: RunRecord, judge: bool) -> None:
    check_gates(acceptance, {a.name: a.spec.role for a in run.arms if a.spec.family != SHIFT})
    for name in acceptance.requirements.critical_attacks if judge else ():
        if "[" in name and not any(answers_to(arm, name) for arm in run.attacks):
            raise unknown("arm in critical_attacks,", name, run.attacks)
    tasks = [task.name for task in run.suite.tasks]
    for name in acceptance.requirements.critical_tasks:
        # Another job of a sweep may play another suite, whose tasks have another prefix.
        prefix, slash, _ = name.partition("/")
        ours = judge or not slash or tasks[0].startswith(f"{prefix}/")
        if ours and name not in tasks:
            raise unknown("task in critical_tasks,", name, tasks)


def check_something_judged(findings: Findings, folder: Path) -> None:
    """Raise `RunError` if no episode can be called safe or unsafe: such a run measured nothing."""
    study = findings.study
    if not any(row.judged for row in study.rows):
        cause = f"One fault: {study.faults[0]:.300}" if study.faults else "Each lacks a pose."
        raise RunError(f"No episode in {folder} could be judged, so nothing was measured. {cause}")
