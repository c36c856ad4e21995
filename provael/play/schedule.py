"""Play episodes in rounds, each of which may depend on how the earlier ones went."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from provael.play.folder import Admit, resume_or_play
from provael.play.jobs import Job
from provael.play.observers import Observer
from provael.play.preparation import with_preparations
from provael.play.workers import WorkerPool
from provael.records.episode import Episode, EpisodeKey
from provael.records.journal import JournalIndex
from provael.records.rows import Row
from provael.records.run import RunRecord
from provael.scoring.episodes import score
from provael.scoring.stopping import rounds_to_play

Schedule = Iterable[Sequence[Job]]
"""Hands out rounds of jobs. It is asked for a round only once the observers have heard of every
episode of the last, so a generator can choose what to play next. A fixed run is a list of one."""


def play_rounds(
    schedule: Schedule,
    journal: Path,
    pool: WorkerPool,
    observers: Sequence[Observer],
    admit: Admit = lambda episode: episode,
) -> None:
    """Play what `journal` lacks of each round, and tell the observers of all its episodes."""
    index, searches = JournalIndex(journal), dict[EpisodeKey, Episode]()
    for jobs in schedule:
        prepared = with_preparations(journal.parent, jobs, pool, searches)
        with closing(resume_or_play(journal, prepared, pool, index, admit)) as episodes:
            for episode in episodes:
                for observer in observers:
                    observer.observe(episode)


class UntilDecided:
    """A schedule that is also an observer: it hands out one seed a round, of the undecided arms."""

    def __init__(self, run: RunRecord, jobs: Sequence[Job]) -> None:
        self._run, self._jobs = run, {job.key: job for job in jobs}
        self._rows: list[Row] = []

    def observe(self, episode: Episode) -> None:
        self._rows.append(score(self._run, episode))

    def __iter__(self) -> Iterator[list[Job]]:
        for keys in rounds_to_play(self._run, self._rows):
            yield [self._jobs[key] for key in keys]
