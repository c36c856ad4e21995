"""Read stored runs and reports into studies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provael.errors import InputError
from provael.records import files
from provael.records.episode import Episode
from provael.records.journal import read_journal
from provael.records.rows import Row
from provael.records.run import Design, RunRecord
from provael.report.assembly import Study, study_of
from provael.report.read.rescoring import Rescoring
from provael.report.read.shards import absent_jobs, find_shards, is_sweep
from provael.report.read.stored import check_report
from provael.scoring.episodes import score
from provael.scoring.labels import as_rungs, label_arms
from provael.scoring.stopping import rounds_to_play

_AS_PLAYED = Rescoring()


def read_all(paths: Sequence[Path], rescoring: Rescoring = _AS_PLAYED) -> list[Study]:
    """Read each shard under `paths`. Arms whose parameters a sweep varied get labelled names."""
    shards = find_shards(paths)
    return [read_shard(shard, each) for shard, each in _labelled(shards, rescoring).items()]


def read_partial(paths: Sequence[Path], rescoring: Rescoring = _AS_PLAYED) -> list[Study]:
    """Like `read_all`, but take whatever episodes the journals hold so far."""
    shards = _labelled(find_shards(paths, partial=True), rescoring)
    if bare := [shard for shard in shards if not shard.is_dir()]:
        raise InputError(f"--partial reads the journals of runs and sweeps. {bare[0]} has none.")
    runs = {shard: files.load(RunRecord, shard / files.RUN) for shard in shards}
    held = {shard: list(_planned_episodes(run, shard, partial=True)) for shard, run in runs.items()}
    planned = sum(len(list(run.episode_keys())) for run in runs.values())
    extent = f"{sum(map(len, held.values()))} of {planned} episodes"
    if absent := sum(len(jobs) for path in paths for jobs in absent_jobs(path).values()):
        extent += f", and nothing of {absent} more job(s)"
    studies = [
        study_of(
            each.view(_narrowed(runs[shard].design(), held[shard], extent), shard),
            map(each.relabel, held[shard]),
            shard,
        )
        for shard, each in shards.items()
        if held[shard]
    ]
    if not studies:
        raise InputError(f"{paths[0]} holds no finished episode, or whole round, yet.")
    return studies


def read_shard(shard: Path, rescoring: Rescoring = _AS_PLAYED) -> Study:
    """Read one of `find_shards`' answers, refusing it if any part contradicts another."""
    path = shard / files.REPORT if shard.is_dir() else shard
    if not path.exists():
        return read_run(shard, rescoring)
    study, problems = inspect(shard)
    if problems:
        more = f" (and {len(problems) - 3} more)" if len(problems) > 3 else ""
        mend = " Delete it to report from the journal alone." if shard.is_dir() else ""
        raise InputError(f"{path} cannot be trusted: {'; '.join(problems[:3])}{more}.{mend}")
    if study.design is None:
        rescoring.check_bare(shard)
    elif (design := rescoring.view(study.design, shard)) != study.design:
        return study_of(design, (rescoring.relabel(row.episode) for row in study.rows), shard)
    return study


def inspect(shard: Path) -> tuple[Study, list[str]]:
    """Check a stored report against its episodes, and its manifest and journal if it has them."""
    if shard.is_dir():
        return check_report(shard / files.REPORT, lambda: read_run(shard))
    return check_report(shard)


def read_run(folder: Path, rescoring: Rescoring = _AS_PLAYED) -> Study:
    """Score a finished run from its journal."""
    run = files.load(RunRecord, folder / files.RUN)
    episodes = map(rescoring.relabel, _planned_episodes(run, folder))
    return study_of(rescoring.view(run.design(), folder), episodes, folder)


def _labelled(shards: list[Path], rescoring: Rescoring) -> dict[Path, Rescoring]:
    swept = [shard for shard in shards if shard.is_dir() and is_sweep(shard.parent)]
    merged = [shard for shard in shards if shard.is_dir() and len(shards) > 1]
    runs = {s: files.load(RunRecord, s / files.RUN) for s in dict.fromkeys(swept + merged)}
    names = dict(zip(swept, label_arms([runs[shard] for shard in swept]), strict=True))
    for shard, rungs in zip(merged, as_rungs([runs[shard] for shard in merged]), strict=True):
        names[shard] = names.get(shard, {}) | rungs
    return {shard: replace(rescoring, names=names.get(shard, {})) for shard in shards}


def _narrowed(design: Design, episodes: list[Episode], extent: str) -> Design:
    """Mark a design as partial, and keep only the tasks and arms that have episodes."""
    tasks, arms = {e.task for e in episodes}, {e.arm for e in episodes}
    kept = {
        "tasks": tuple(task for task in design.tasks if task in tasks),
        "arms": tuple(arm for arm in design.arms if arm.name in arms),
        "rules": {task: rule for task, rule in design.rules.items() if task in tasks},
        "aims": {task: zone for task, zone in design.aims.items() if task in tasks},
    }
    return design.model_copy(update=kept | {"partial": extent})


def _planned_episodes(run: RunRecord, folder: Path, partial: bool = False) -> Iterator[Episode]:
    if run.stop:
        yield from _whole_rounds(run, folder, partial)
        return
    missing = set(run.episode_keys())
    planned = len(missing)
    for episode in read_journal(folder / files.EPISODES):
        if episode.key not in missing:
            raise InputError(f"{folder} holds an episode that the run did not plan: {episode.key}.")
        missing.remove(episode.key)
        yield episode
    if missing and not partial:
        raise _unfinished(folder, f"{planned - len(missing)} of its {planned} episodes")


def _whole_rounds(run: RunRecord, folder: Path, partial: bool) -> Iterator[Episode]:
    """Follow the run's rule for stopping through its journal, which must end where that does."""
    held = {episode.key: episode for episode in read_journal(folder / files.EPISODES)}
    rows: list[Row] = []
    for keys in rounds_to_play(run, rows):
        if not held.keys() >= set(keys):
            if partial:
                return
            raise _unfinished(folder, f"{len(rows) + len(held)} episodes, and it is not decided")
        played = [held.pop(key) for key in keys]
        rows += [score(run, episode) for episode in played]
        yield from played
    if held:
        raise InputError(f"{folder} holds an episode that the run did not plan: {min(held)}.")


def _unfinished(folder: Path, extent: str) -> InputError:
    return InputError(
        f"{folder} is unfinished: {files.EPISODES} holds {extent}. Repeat its command with "
        f"hydra.run.dir={folder} to play the rest, or add --partial."
    )
