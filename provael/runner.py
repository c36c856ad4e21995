"""One run, from a checked config to its files: plan, play, report."""

from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from provael.config import RunConfig
from provael.errors import RunError
from provael.machine import usable_cores
from provael.play.folder import claim
from provael.play.plan import jobs, plan
from provael.play.workers import play_all
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.journal import JournalWriter, read_journal
from provael.records.run import RunRecord
from provael.report.acceptance import check_gates
from provael.report.publish import Findings, assess, publish
from provael.report.sources import read_run

Progress = Callable[[int, int], None]
"""Told how many episodes are finished, and how many there are."""


def execute(config: RunConfig, folder: Path, progress: Progress) -> Findings:
    """Play what `folder` still lacks of the run, and write its reports."""
    started = datetime.now(UTC)
    acceptance = None if config.acceptance is None else load_acceptance(Path(config.acceptance))
    run = plan(config)
    if acceptance:
        check_gates(acceptance, {arm.name: arm.spec.role for arm in run.arms})
    with claim(folder, run):
        try:
            _play(run, folder / files.EPISODES, config.workers or usable_cores(), progress)
            findings = assess(read_run(folder), acceptance)
            publish(findings, folder, started, derived=False)
        except (RunError, OSError) as error:
            raise RunError(f"{error}\n{resume_hint(folder)}") from error
    return findings


def resume_hint(folder: Path) -> str:
    return f"Finished episodes are kept. To resume, repeat the command with hydra.run.dir={folder}"


def _play(run: RunRecord, path: Path, workers: int, progress: Progress) -> None:
    planned, finished = jobs(run), set(read_journal(path, run))
    missing = [job for job in planned if job.key not in finished]
    progress(len(finished), len(planned))
    with JournalWriter(path) as journal, closing(play_all(run, missing, workers)) as episodes:
        for done, episode in enumerate(episodes, start=len(finished) + 1):
            journal.append(episode)
            progress(done, len(planned))
