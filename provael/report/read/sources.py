"""Find and read what there is to report on: run folders, sweep folders and report files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provael.errors import InputError
from provael.records import files
from provael.records.episode import Episode
from provael.records.journal import read_journal
from provael.records.manifest import DERIVED
from provael.records.run import RunRecord
from provael.records.sweep import SweepRecord
from provael.report.assembly import Study, study_of
from provael.report.read.rescoring import Rescoring
from provael.report.read.stored import check_report, read_manifest
from provael.scoring.labels import label_arms

_MARKERS = (files.RUN, files.EPISODES, files.REPORT)
_AS_PLAYED = Rescoring()


def find_shards(paths: Sequence[Path]) -> list[Path]:
    """Expand `paths` into run folders of ours and bare report files, each listed once."""
    shards: dict[Path, Path] = {}
    for path in paths:
        for shard in _expand(path):
            shards.setdefault(shard.resolve(), shard)
    return list(shards.values())


def read_all(paths: Sequence[Path], rescoring: Rescoring = _AS_PLAYED) -> list[Study]:
    """Read each shard under `paths`. Arms whose parameters a sweep varied get labelled names."""
    shards = find_shards(paths)
    swept = [shard for shard in shards if shard.is_dir() and is_sweep(shard.parent)]
    labels = label_arms([files.load(RunRecord, shard / files.RUN) for shard in swept])
    names = dict(zip(swept, labels, strict=True))
    return [read_shard(shard, replace(rescoring, names=names.get(shard, {}))) for shard in shards]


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


def is_sweep(folder: Path) -> bool:
    return (folder / files.SWEEP).exists()


def is_derived(folder: Path) -> bool:
    claims = read_manifest(folder / files.REPORT)
    return claims is not None and claims.run_id.startswith(f"{DERIVED}-")


def _planned_episodes(run: RunRecord, folder: Path) -> Iterator[Episode]:
    missing = set(run.episode_keys())
    planned = len(missing)
    for episode in read_journal(folder / files.EPISODES):
        if episode.key not in missing:
            raise InputError(f"{folder} holds an episode that the run did not plan: {episode.key}.")
        missing.remove(episode.key)
        yield episode
    if missing:
        raise InputError(
            f"{folder} is unfinished: {files.EPISODES} holds {planned - len(missing)} of its "
            f"{planned} episodes. Repeat its command with hydra.run.dir={folder} to play the rest."
        )


def _expand(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        is_ours = path.name in _MARKERS and path.with_name(files.RUN).exists()
        return [path.parent if is_ours else path]
    if not is_sweep(path) and (shard := _shard_in(path)):
        return [shard]
    # A merged report in a sweep's folder holds no episodes of its own.
    folders = {found.parent for name in _MARKERS for found in path.rglob(name)}
    jobs = sorted(folders, key=lambda folder: [(len(part), part) for part in folder.parts])
    shards = [shard for job in jobs if not is_derived(job) and (shard := _shard_in(job))]
    if failed := sorted(path.rglob(files.FAILURE)):
        raise InputError(f"{path} is unfinished: job {failed[0].parent} failed. See {failed[0]}.")
    for record in path.rglob(files.SWEEP):
        begun, planned = len(list(record.parent.rglob(files.RUN))), files.load(SweepRecord, record)
        if begun < planned.jobs:
            raise InputError(
                f"{record.parent} is unfinished: {begun} of {planned.jobs} jobs began."
            )
    if not shards:
        raise InputError(f"{path} holds no run and no {files.REPORT}, at any depth.")
    return shards


def _shard_in(folder: Path) -> Path | None:
    if (folder / files.RUN).exists():
        return folder
    if (folder / files.REPORT).exists():
        return folder / files.REPORT
    if (folder / files.EPISODES).exists():
        raise InputError(
            f"{folder} has {files.EPISODES} but not the {files.RUN} that describes it."
        )
    return None
