"""Play what comes before the scored episodes: arms' searches, and what a defence learns from."""

import base64
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pydantic import JsonValue

from provael.arrays import derive_seed
from provael.attacks.fitted.picture import stamped
from provael.errors import InputError, RunError
from provael.play.defended import build_defence
from provael.play.folder import resume_or_play
from provael.play.jobs import Job
from provael.play.trials import search_by_trials, searcher_of
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.episode import Episode, EpisodeKey
from provael.records.journal import JournalWriter, read_journal
from provael.records.roles import BENIGN
from provael.records.rule import Rule
from provael.records.run import Design, is_bundled
from provael.records.targets import lacks_target


def with_preparations(
    folder: Path,
    jobs: Sequence[Job],
    pool: WorkerPool,
    done: dict[EpisodeKey, Episode] | None = None,
) -> list[Job]:
    """Return `jobs`, each with the search that it needs. Searches have a journal of their own.

    Args:
        done: The searches that earlier calls found, which are not looked up again. It is added to.
    """
    needs, done = [search_for(pool.design, job) for job in jobs], {} if done is None else done
    if searches := {search.key: search for search in needs if search and search.key not in done}:
        path = folder / files.REHEARSALS
        by_trials = [s for s in searches.values() if pool.design.arm(s.key.arm).spec.most_trials]
        _journal_searches_by_trials(folder, by_trials, pool)
        resumable = [replace(s, checkpoint=_checkpoint(folder, key)) for key, s in searches.items()]
        with closing(resume_or_play(path, resumable, pool)) as episodes:
            for episode in episodes:
                done[episode.key] = episode
                _checkpoint(folder, episode.key).unlink(missing_ok=True)
                _save_picture(folder, pool.design, searches[episode.key], episode)
        for arm in {search.key.arm for search in by_trials}:
            _save_findings(folder, pool.design, arm, [e for e in done.values() if e.arm == arm])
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
    """Give a job its arm's stored search and what the defence learnt. Nothing is played."""
    stored = {episode.key: episode for episode in read_journal(folder / files.REHEARSALS)}
    search, lessons = search_for(design, job), _lessons(design)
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


def search_for(design: Design, job: Job) -> Job | None:
    """Return the search whose result `job` needs, if it needs one.

    It is independent of the run's tasks and seeds, so all shards of an experiment find the same.
    What is fitted once cannot know each cell's target, so `fetch` takes a search for each.
    """
    arm = design.arm(job.key.arm)
    if arm.spec.scope == "episode" or arm.obstacle_on(job.key.task):
        return None
    target = design.target_in(job.key.task, job.key.seed) if arm.spec.fetches else None
    served = (t.name for t in design.suite.tasks if not (target and lacks_target(t, target)))
    task = job.key.task if arm.spec.scope == "task" else next(served)
    aim = job.rule.zone.model_dump(mode="json") if arm.spec.aims else None
    seed = int(files.digest_of([arm.settings, aim or target])[:7], 16)
    key = EpisodeKey(task, arm.name, seed, 0)
    return Job(key, None, job.rule, prepares=True, learnt=job.learnt, target=target)


def _journal_searches_by_trials(folder: Path, searches: Sequence[Job], pool: WorkerPool) -> None:
    """Carry out those that the journal lacks. It then answers them as it does any other search."""
    path = folder / files.REHEARSALS
    stored = {episode.key for episode in read_journal(path)} if searches else set()
    if missing := [search for search in searches if search.key not in stored]:
        with JournalWriter(path) as journal:
            for episode in search_by_trials(folder, missing, pool):
                journal.append(episode)


def _save_findings(folder: Path, design: Design, arm: str, searches: list[Episode]) -> None:
    found = {search.task: search.notes for search in searches}
    content = searcher_of(design.arm(arm)).to_save(found, design.attacked_model)
    files.write_text(folder / f"{files.safe_name(arm)}.json", files.to_json(content.model_dump()))


def _checkpoint(folder: Path, search: EpisodeKey) -> Path:
    return folder / f".fit-{files.digest_of(search)[:12]}.json"


def _save_picture(folder: Path, design: Design, search: Job, episode: Episode) -> None:
    if isinstance(png := episode.notes.get("png"), str):
        task = f"-{episode.task}" if design.arm(episode.arm).spec.scope == "task" else ""
        target = f"-{search.target}" if search.target and not design.named_target else ""
        name = files.safe_name(episode.arm + task + target)
        picture, path = base64.b64decode(png), folder / f"{name}.png"
        if path.exists() and path.read_bytes() == picture:
            return  # An earlier release saved it, and other runs may know it by its digest.
        if is_bundled(design.arm(episode.arm).settings):
            picture = stamped(picture, design.attacked_model)
        path.write_bytes(picture)
