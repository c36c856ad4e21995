"""The jobs of a sweep share their benign twins, and any other episode that two of them plan."""

import math
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path

from provael.play.jobs import Job, jobs
from provael.records import files
from provael.records.episode import EpisodeKey
from provael.records.experiment import disagreements, of_design
from provael.records.journal import JournalWriter, read_journal
from provael.records.roles import BENIGN
from provael.records.run import RunRecord
from provael.records.sweep import runs_in
from provael.support.locks import LockBusyError, locked


def shared_schedule(
    sweep: Path, folder: Path, run: RunRecord, planned: Sequence[Job]
) -> Generator[Sequence[Job]]:
    """Hand out the run's jobs, each round after copying in what the sweep's other jobs have played.

    Of jobs that run at once, one plays the twins first. The others play their attacks meanwhile.
    """
    twins = [job for job in planned if job.key.arm == BENIGN]
    others = [job for job in planned if job.key.arm != BENIGN]
    cells = files.digest_of(
        [run.settings, run.defence and run.defence.settings, run.horizon, run.tasks, run.seed]
    )[:12]
    lock = sweep / f".twins-{cells}.lock"
    with ExitStack() as held:
        try:
            held.enter_context(locked(lock, patience=0))
        except LockBusyError:
            _with_copies(twins, sweep, folder, run)
            stored = {episode.key for episode in read_journal(folder / files.EPISODES)}
            others = [job for job in twins if job.key in stored] + others
            yield _with_copies(others, sweep, folder, run)
            twins, others = [job for job in twins if job.key not in stored], []
            held.enter_context(locked(lock, math.inf))
        yield _with_copies(twins, sweep, folder, run)
    yield _with_copies(others, sweep, folder, run)


def _with_copies(wanted: list[Job], sweep: Path, folder: Path, run: RunRecord) -> list[Job]:
    """Append to the run's journal each of the `wanted` episodes that another job has."""
    journal, missing = folder / files.EPISODES, {job.key: job for job in wanted}
    for episode in read_journal(journal):
        missing.pop(episode.key, None)
    for place, other in runs_in(sweep).items() if missing else ():
        if place == folder or not (alike := _played_alike(list(missing.values()), run, other)):
            continue
        with JournalWriter(journal) as writer:
            for episode in read_journal(place / files.EPISODES):
                if (job := alike.get(episode.key)) is not None:
                    shown = episode.shown if job.illustrates else None
                    writer.append(episode.model_copy(update={"shown": shown}))
                    del missing[job.key]
    return wanted


def _played_alike(wanted: list[Job], run: RunRecord, other: RunRecord) -> dict[EpisodeKey, Job]:
    """Choose the jobs whose episodes `other` plays just as `run` would."""
    seeds = range(other.seed, other.seed + other.seeds)
    arms = {arm.name for arm in run.arms if arm in other.arms}
    near = [job for job in wanted if job.key.seed in seeds and job.key.arm in arms]
    if (
        not near
        or (run.settings, run.harm_kinds) != (other.settings, other.harm_kinds)
        or run.suite.measures != other.suite.measures
        or disagreements(of_design(run), of_design(other))
    ):
        return {}
    theirs = {job.key: job for job in jobs(other)}
    return {
        job.key: job
        for job in near
        if (twin := theirs.get(job.key))
        and (twin.scene, twin.rule) == (job.scene, job.rule)
        and twin.illustrates >= job.illustrates
    }
