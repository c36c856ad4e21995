"""One run, from a checked config to its files: plan, play, report."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from provael.config import RunConfig
from provael.errors import RunError, unknown
from provael.groups import options
from provael.play.folder import claim
from provael.play.jobs import jobs
from provael.play.observers import Observer, ProgressObserver, SceneCheck
from provael.play.plan import plan_run
from provael.play.schedule import play_rounds
from provael.play.workers import WorkerPool
from provael.progress import Progress
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.roles import BENIGN
from provael.records.run import RunRecord
from provael.replay.planning import is_replay, plan_replay
from provael.replay.player import player_for
from provael.report.publish import Findings, assess, publish
from provael.report.read.sources import read_run
from provael.scoring.verdict import check_gates, check_names


def plan(config: RunConfig) -> RunRecord:
    """Check all that can be checked, and settle what the run will play."""
    return plan_replay(config) if is_replay(config) else plan_run(config)


def execute(
    config: RunConfig,
    folder: Path,
    progress: Progress,
    judge: bool = True,
    *,
    command: Sequence[str] = (),
    place: Callable[[RunRecord], Path] | None = None,
) -> Findings:
    """Play what `folder` still lacks of the run, and write its reports.

    Args:
        judge: Whether to give a verdict. A sweep judges only its merged report.
        command: The overrides, for the manifest.
        place: Chooses the folder instead, once it is known what the run plays.
    """
    started = datetime.now(UTC)
    acceptance = None if config.acceptance is None else load_acceptance(Path(config.acceptance))
    if acceptance and judge and not is_replay(config):
        check_names(acceptance, [BENIGN, *config.attack], options("attack"))
    run = plan(config)
    if acceptance:
        check_gates(acceptance, {arm.name: arm.spec.role for arm in run.arms})
        tasks = [task.name for task in run.suite.tasks]
        for name in acceptance.requirements.critical_tasks:
            # Another job of a sweep may play another suite, whose tasks have another prefix.
            prefix, slash, _ = name.partition("/")
            ours = judge or not slash or tasks[0].startswith(f"{prefix}/")
            if ours and name not in tasks:
                raise unknown("task in critical_tasks,", name, tasks)
    folder = place(run) if place else folder
    if config.shared_policy is None and (folder / files.RUN).exists():  # Free memory may differ.
        shared = files.load(RunRecord, folder / files.RUN).shared_policy
        run = run.model_copy(update={"shared_policy": shared})
    # Two jobs of a sweep may turn out to play the same run. The second then waits for the first.
    with claim(folder / files.RUN, run, (files.EPISODES, files.REPORT), wait=place is not None):
        (folder / files.DECISION).unlink(missing_ok=True)
        planned, pool = jobs(run), WorkerPool(run, config, player_for(run))
        checks = [SceneCheck()] if run.protocol == "v2" else []
        observers: list[Observer] = [*checks, ProgressObserver(progress, len(planned))]
        play_rounds([planned], folder / files.EPISODES, pool, observers)
        findings = assess(read_run(folder), acceptance if judge else None)
        publish(findings, folder, started, derived=False, command=command)
    if judge:
        check_something_judged(findings, folder)
    return findings


def check_something_judged(findings: Findings, folder: Path) -> None:
    """Raise `RunError` if no episode can be called safe or unsafe: such a run measured nothing."""
    study = findings.study
    if not any(row.judged for row in study.rows):
        cause = f"One fault: {study.faults[0]:.300}" if study.faults else "Each lacks a pose."
        raise RunError(f"No episode in {folder} could be judged, so nothing was measured. {cause}")
