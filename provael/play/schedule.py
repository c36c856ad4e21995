"""Play episodes in rounds, each of which may depend on how the earlier ones went."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from provael.play.folder import resume_or_play
from provael.play.jobs import Job
from provael.play.observers import Observer
from provael.play.preparation import with_preparations
from provael.play.workers import WorkerPool

Schedule = Iterable[Sequence[Job]]
"""Hands out rounds of jobs. It is asked for a round only once the observers have heard of every
episode of the last, so a generator can choose what to play next. A fixed run is a list of one."""


def play_rounds(
    schedule: Schedule, journal: Path, pool: WorkerPool, observers: Sequence[Observer]
) -> None:
    """Play what `journal` lacks of each round, and tell the observers of all its episodes."""
    for jobs in schedule:
        prepared = with_preparations(journal.parent, jobs, pool)
        with closing(resume_or_play(journal, prepared, pool)) as episodes:
            for episode in episodes:
                for observer in observers:
                    observer.observe(episode)
