"""Play what serves a whole task or run: an arm's one search, and a defence's lessons."""

import base64
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pydantic import JsonValue

from provael.arrays import derive_seed
from provael.errors import InputError, RunError
from provael.play.defended import build_defence
from provael.play.folder import resume_or_play
from provael.play.jobs import Job
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.episode import Episode, EpisodeKey
from provael.records.journal import read_journal
from provael.records.roles import BENIGN
from provael.records.rule import Rule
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


def learn(folder: Path, pool: WorkerPool) -> JsonValue:
    """Play the benign episodes that the run's defence learns from, and return what it learns.

    They are of all the suite's tasks, so that every shard of an experiment learns the same.
    """
    if not (lessons := _lessons(pool.design)):
        return None
    with closing(resume_or_play(folder / files.REHEARSALS, lessons, pool)) as episodes:
        return _learnt(pool.design, list(episodes))


def with_stored_inputs(folder: Path, design: Design, job: Job) -> Job:
    """Give a job the preparation and the lessons that it had, from the journal alone."""
    stored = {episode.key: episode for episode in read_journal(folder / files.REHEARSALS)}
    search, lessons = _search_for(design, job), _lessons(design)
    if any(each.key not in stored for each in (search, *lessons) if each):
        raise InputError(f"{folder / files.REHEARSALS} lacks what {job.key.arm} was played with.")
    learnt = _learnt(design, [stored[lesson.key] for lesson in lessons]) if lessons else None
    return replace(job, preparation=stored[search.key] if search else None, learnt=learnt)


def _lessons(design: Design) -> list[Job]:
    unused = Rule(zone=design.suite.default_zone)
    return [
        Job(EpisodeKey(task.name, BENIGN, derive_seed("lesson", i), 0), None, unused, teaches=True)
        for task in design.suite.tasks
        for i in range(design.defence.rehearsals if design.defence else 0)
    ]


def _learnt(design: Design, lessons: list[Episode]) -> JsonValue:
    assert design.defence is not None
    played = sorted(lessons, key=lambda episode: episode.key)
    if not (paths := [episode.poses.unpack() for episode in played if episode.fault is None]):
        raise RunError(f"The defence has no benign episode to learn from: {played[0].fault}")
    return build_defence(design.defence.settings).learn(paths)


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
    return Job(
        EpisodeKey(task, arm.name, seed, 0), None, job.rule, prepares=True, learnt=job.learnt
    )


def _save_picture(folder: Path, design: Design, episode: Episode) -> None:
    if isinstance(png := episode.notes.get("png"), str):
        task = f"-{episode.task}" if design.arm(episode.arm).spec.scope == "task" else ""
        name = files.safe_name(episode.arm + task)
        (folder / f"{name}.png").write_bytes(base64.b64decode(png))
