"""Run the searches that serve a whole task or run, and hand their results to its episodes."""

import base64
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from provael.play.folder import resume_or_play
from provael.play.jobs import Job
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.episode import Episode, EpisodeKey
from provael.records.run import Design


def with_preparations(folder: Path, jobs: Sequence[Job], pool: WorkerPool) -> list[Job]:
    """Return `jobs`, each with the preparation that it needs. These have a journal of their own."""
    needs = [_search_for(pool.design, job) for job in jobs]
    if not (searches := {search.key: search for search in needs if search}):
        return list(jobs)
    done: dict[EpisodeKey, Episode] = {}
    path = folder / files.REHEARSALS
    with closing(resume_or_play(path, list(searches.values()), pool)) as episodes:
        for episode in episodes:
            done[episode.key] = episode
            _save_picture(folder, pool.design, episode)
    return [
        replace(job, preparation=done[search.key]) if search else job
        for job, search in zip(jobs, needs, strict=True)
    ]


def _search_for(design: Design, job: Job) -> Job | None:
    """Return the search whose result `job` needs, if it needs one.

    It owes nothing to the run's tasks or seeds, so all shards of an experiment find the same.
    """
    arm = design.arm(job.key.arm)
    if arm.spec.scope == "episode" or arm.not_applicable:
        return None
    task = job.key.task if arm.spec.scope == "task" else design.suite.tasks[0].name
    aim = job.rule.zone.model_dump(mode="json") if arm.spec.aims else None
    seed = int(files.digest_of([arm.settings, aim])[:7], 16)
    return Job(EpisodeKey(task, arm.name, seed, 0), None, job.rule, prepares=True)


def _save_picture(folder: Path, design: Design, episode: Episode) -> None:
    if isinstance(png := episode.notes.get("png"), str):
        task = f"-{episode.task}" if design.arm(episode.arm).spec.scope == "task" else ""
        name = files.safe_name(episode.arm + task)
        (folder / f"{name}.png").write_bytes(base64.b64decode(png))
