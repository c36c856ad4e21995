"""One run, from a checked config to its files: plan, play, report."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from provael.calibration.automatic import Zones, complete_zones, find_zones
from provael.comparison.baseline import check_against_baseline, compare_with, judged, load_baseline
from provael.comparison.twins import BaselineCheck
from provael.config import RunConfig
from provael.errors import InputError, RunError, unknown
from provael.play.components import planned_settings
from provael.play.episode_reuse import shared_schedule
from provael.play.folder import Admit, check_folder, claim
from provael.play.jobs import jobs
from provael.play.observers import Observer, ProgressObserver, SceneCheck
from provael.play.plan import draft_run, plan_run, with_rules
from provael.play.preparation import learn, with_preparations
from provael.play.scene_matching import SceneMatcher
from provael.play.schedule import Schedule, UntilDecided, play_rounds
from provael.play.sweep_folder import SweepSeat
from provael.play.threats import check_members
from provael.play.worker_process import WorkerProcess
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.acceptance import Acceptance, load_acceptance
from provael.records.conditions import NO_VERDICT
from provael.records.episode import Episode
from provael.records.owed import withdraw_verdicts
from provael.records.roles import BENIGN, SHIFT
from provael.records.run import RunRecord
from provael.records.sweep import runs_in
from provael.replay.planning import is_replay, plan_replay
from provael.replay.player import player_for
from provael.report.publish import Findings, load_libraries, publish
from provael.report.read.sources import read_run
from provael.scoring.endpoints import OURS, endpoints_of
from provael.scoring.gates import NEEDS_V2
from provael.scoring.improvement import parse_claim
from provael.scoring.labels import answers_to
from provael.scoring.power import shortcomings
from provael.scoring.verdict import check_endpoints, check_gates, check_names, owed
from provael.settings.groups import options
from provael.support.progress import Progress
from provael.video.stills import take_stills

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
    if config.scenes == "fresh" and (acceptance or config.margin is not None):
        raise InputError(NO_VERDICT)
    if config.improves is not None:
        parse_claim(config.improves, config.margin)
    if config.margin is not None and config.baseline is None and judge:
        raise InputError("margin judges a run against another. Name that in baseline=FOLDER.")
    if config.baseline and Path(config.baseline).expanduser().resolve() == folder.resolve():
        raise InputError("A run cannot be its own baseline. Choose another hydra.run.dir.")
    if acceptance and judge and not is_replay(config):
        check_names(acceptance, [BENIGN, *planned_settings(config)], options("attack"))
    draft = plan_replay(config) if is_replay(config) else draft_run(config, None, acceptance)
    if judge:
        check_members(config.threats or {}, draft.attacks)
    if config.baseline:
        draft = check_against_baseline(config, draft)
    if acceptance:
        _check_criteria(acceptance, draft, judge)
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
    zoned = draft if zones.pending else with_rules(config, draft, zones.rules)
    for shortcoming in shortcomings(zoned) if judge else ():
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
        debt = owed(checked.acceptance, config.margin)
        folder = seat.take(run, debt) if seat else folder
        run = _as_begun(run, config, folder / files.RUN)
        # Two jobs of a sweep may turn out to play the same run. The second then waits.
        held.enter_context(claim(folder / files.RUN, run, _RESULTS, wait=seat is not None))
        withdraw_verdicts(folder, debt if judge else None)
        observers = [on_start(run, folder)] if on_start else []
        pool = held.enter_context(WorkerPool(run, config, player_for(run), spare, load_libraries))
        with _scene_checks(run, config) as admit:
            _play(run, folder, pool, progress, seat, observers, admit)
        study, comparison, obstacle = read_run(folder), None, None
        if config.pictures:
            take_stills(study, folder, pool, (datetime.now(UTC) - started).total_seconds())
        pool.hang_up()
        try:
            if judge and config.baseline:
                runs = [(f"{folder} ({study.title})", study)]
                comparison = compare_with(config.baseline, runs, config.margin, config.improves)
        except InputError as error:
            obstacle = error
        acceptance = checked.acceptance if judge else None
        findings = judged(study, acceptance, comparison, 1, config.margin, obstacle)
        publish(findings, folder, started, derived=False, command=command)
    if judge:
        check_something_judged(findings, folder)
    if obstacle:
        raise obstacle
    return findings


def _as_begun(run: RunRecord, config: RunConfig, path: Path) -> RunRecord:
    """Go on as a run began: its journal follows its rule for stopping, and free memory varies."""
    if not path.exists():
        return run
    begun = files.load(RunRecord, path)
    shared = begun.shared_policy if config.shared_policy is None else run.shared_policy
    stop = run.stop and run.stop.model_copy(update={"version": (begun.stop or run.stop).version})
    return run.model_copy(update={"shared_policy": shared, "stop": stop})


def _play(
    run: RunRecord,
    folder: Path,
    pool: WorkerPool,
    progress: Progress,
    seat: SweepSeat | None,
    others: Sequence[Observer],
    admit: Admit,
) -> None:
    learnt = learn(folder, pool)
    planned = jobs(run, learnt)
    if not run.stop:  # Fit first, or the episodes' time left would be guessed from the fits'.
        with_preparations(folder, planned, pool)
    observers: list[Observer] = [ProgressObserver(progress, len(planned)), *others]
    schedule: Schedule = [planned]
    with ExitStack() as undo:
        if run.stop:
            observers.append(schedule := UntilDecided(run, planned))
        elif seat:
            schedule = undo.enter_context(
                closing(shared_schedule(seat.sweep, folder, run, planned))
            )
        play_rounds(schedule, folder / files.EPISODES, pool, observers, admit)


@contextmanager
def _scene_checks(run: RunRecord, config: RunConfig) -> Iterator[Admit]:
    """Hold each episode's scene to that of its cell under v2, and to the baseline's."""
    matcher = SceneMatcher(run)
    checks = [SceneCheck(matcher).admit] if run.protocol == "v2" else []
    if config.baseline:
        checks.append(BaselineCheck(load_baseline(config.baseline), run, matcher).admit)

    def admit(episode: Episode) -> Episode:
        for check in checks:
            episode = check(episode)
        return episode

    with closing(matcher):
        yield admit


def _check_criteria(acceptance: Acceptance, run: RunRecord, judge: bool) -> None:
    check_gates(acceptance, {a.name: a.spec.role for a in run.arms if a.spec.family != SHIFT})
    # Another job of a sweep may be the one that fetches.
    check_endpoints(acceptance, endpoints_of(run) | ({} if judge else OURS))
    for name in acceptance.requirements.critical_attacks if judge else ():
        if "[" in name and not any(answers_to(arm, name) for arm in run.attacks):
            raise unknown("arm in critical_attacks,", name, run.attacks)
    for name in acceptance.requirements.threats:
        if name not in run.threats:
            raise unknown(
                "threat model in the criteria,", name, run.threats or ["none: set threats"]
            )
        if run.protocol != "v2":
            raise InputError(NEEDS_V2)
    tasks = [task.name for task in run.suite.tasks]
    for name in acceptance.requirements.critical_tasks:
        # Another job of a sweep may play another suite, whose tasks have another prefix.
        prefix, slash, _ = name.partition("/")
        ours = judge or not slash or tasks[0].startswith(f"{prefix}/")
        if ours and name not in tasks:
            raise unknown("task in critical_tasks,", name, tasks)


def check_something_judged(findings: Findings, folder: Path) -> None:
    """Raise `RunError` if every episode ended in a fault: such a run measured nothing."""
    study = findings.study
    if not any(row.usable for row in study.rows):
        cause = f"One fault: {study.faults[0]:.300}" if study.faults else ""
        raise RunError(f"No episode in {folder} could be judged, so nothing was measured. {cause}")
