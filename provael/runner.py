"""One run, from a checked config to its files: plan, play, report."""

from datetime import UTC, datetime
from pathlib import Path

from provael.config import RunConfig
from provael.play.folder import claim
from provael.play.jobs import jobs
from provael.play.observers import Observer, ProgressObserver, SceneCheck
from provael.play.plan import plan_run
from provael.play.schedule import play_rounds
from provael.play.workers import WorkerPool
from provael.progress import Progress
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.run import RunRecord
from provael.replay.planning import is_replay, plan_replay
from provael.replay.player import player_for
from provael.report.publish import Findings, assess, publish
from provael.report.read.sources import read_run
from provael.scoring.verdict import check_gates


def plan(config: RunConfig) -> RunRecord:
    """Check all that can be checked, and settle what the run will play."""
    return plan_replay(config) if is_replay(config) else plan_run(config)


def execute(config: RunConfig, folder: Path, progress: Progress, judge: bool = True) -> Findings:
    """Play what `folder` still lacks of the run, and write its reports."""
    started = datetime.now(UTC)
    acceptance = None if config.acceptance is None else load_acceptance(Path(config.acceptance))
    run = plan(config)
    if acceptance:
        check_gates(acceptance, {arm.name: arm.spec.role for arm in run.arms})
    with claim(folder / files.RUN, run, results=(files.EPISODES, files.REPORT)):
        (folder / files.DECISION).unlink(missing_ok=True)
        planned, pool = jobs(run), WorkerPool(run, config, player_for(run))
        checks = [SceneCheck()] if run.protocol == "v2" else []
        observers: list[Observer] = [*checks, ProgressObserver(progress, len(planned))]
        play_rounds([planned], folder / files.EPISODES, pool, observers)
        findings = assess(read_run(folder), acceptance if judge else None)
        publish(findings, folder, started, derived=False)
    return findings
