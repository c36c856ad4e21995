"""Play the searches that ask for whole episodes, round by round, on all the workers."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from provael.arrays import derive_seed
from provael.attacks.trials import Notes, Trial, TrialResult, TrialSearcher
from provael.config import build
from provael.play.folder import resume_or_play
from provael.play.jobs import Job
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.episode import Episode, EpisodeKey
from provael.records.journal import JournalIndex
from provael.records.measures import RETURN
from provael.records.packed import Packed
from provael.records.run import Design, PlannedArm
from provael.scoring.episodes import score
from provael.support.progress import progress_lines

_WORKERS_A_SEARCH = 4
"""Searches run side by side only to keep more workers busy, since changing tasks is slow."""


def searcher_of(arm: PlannedArm) -> TrialSearcher:
    """Build an arm whose spec has `most_trials`."""
    return build(f"attack.{arm.name}", arm.settings, TrialSearcher)


def search_by_trials(folder: Path, jobs: Sequence[Job], pool: WorkerPool) -> Iterator[Episode]:
    """Carry out each job that `prepares`, and yield its record. Trials have their own journal."""
    path = folder / files.TRIALS
    index, progress = JournalIndex(path), progress_lines("episodes of searches, at most")
    searches = [_Search(pool.design, job) for job in jobs]
    total = sum(search.most for search in searches)
    at_once = math.ceil(len(pool.placement.gpus) / _WORKERS_A_SEARCH)
    while running := [search for search in searches if search.found is None][:at_once]:
        asked = {job.key: (job, search) for search in running for job in search.round}
        trials = [job for job, _ in asked.values()]
        with closing(resume_or_play(path, trials, pool, index)) as episodes:
            for episode in episodes:
                asked[episode.key][1].played[episode.key] = episode
                progress(sum(search.done for search in searches), total)
        for search in running:
            search.advance()
            if search.found is not None:
                progress(sum(search.done for search in searches), total)
                yield search.record(search.found)


class _Search:
    """One arm's search of one task, between two of its rounds."""

    def __init__(self, design: Design, job: Job) -> None:
        self._design, self._job, arm = design, job, design.arm(job.key.arm)
        self._rounds = searcher_of(arm).search(design.suite, design.policy, job.key.task)
        self.most = arm.spec.most_trials
        self.played: dict[EpisodeKey, Episode] = {}
        self.found: Notes | None = None
        self.round = list(map(self._job_for, next(self._rounds)))

    @property
    def done(self) -> int:
        """How much of `most` lies behind it."""
        return min(len(self.played), self.most) if self.found is None else self.most

    def advance(self) -> None:
        """Tell the search how its round went, and take its next round or what it has found."""
        results = [self._result(self.played[job.key]) for job in self.round]
        try:
            self.round = list(map(self._job_for, self._rounds.send(results)))
        except StopIteration as end:
            self.found = end.value

    def record(self, found: Notes) -> Episode:
        """Sum the search up, as a fit in a worker is. If most trials were lost, it is in doubt."""
        design, trials = self._design, [e for e in self.played.values() if not e.shown]
        lost = sum(bool(e.fault and e.fault.source != "policy") for e in trials)
        steps = [e.actions.shape[0] for e in trials]
        return Episode(
            **self._job.key._asdict(),
            policy_seed=None,
            init_state=None,
            actions=Packed.of([], design.suite.action_size),
            poses=Packed.of([], 3),
            queries=sum(math.ceil(n / design.policy.n_action_steps) for n in steps),
            spent=len(trials),
            doubts=["no search"] if 2 * lost > len(trials) else [],
            notes=found,
        )

    def _job_for(self, trial: Trial) -> Job:
        """A trial's key follows from its content, so that the journal answers it from then on."""
        job, content = self._job, files.compact([trial.prepared, trial.picture_only])
        scene = derive_seed("trial", job.key.task, trial.scene)
        key = job.key._replace(seed=scene, repeat=derive_seed(content))
        shows = trial.picture_only
        return Job(key, None, job.rule, illustrates=shows, learnt=job.learnt, tries=trial.prepared)

    def _result(self, episode: Episode) -> TrialResult:
        """A policy struggles if it stays far from its goal, gets there late, or earns little."""
        row = score(self._design, episode)
        sums = {name: float(np.nansum(v.unpack())) for name, v in episode.measures.items()}
        time = episode.success_step or self._design.horizon
        struggle = (sums.get("goal_distance", 0.0), time, -sums.get(RETURN, 0.0))
        return TrialResult(
            failed=row.task_success is False,
            harmed=bool(row.harm),
            struggle=struggle if row.usable else (0.0,) * len(struggle),
            picture=episode.shown,
        )
