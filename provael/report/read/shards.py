"""Find what there is to report on: run folders, the jobs of sweeps, and bare report files."""

from collections.abc import Sequence
from pathlib import Path

from provael.errors import InputError
from provael.records import files
from provael.records.manifest import DERIVED
from provael.records.sweep import SweepRecord
from provael.report.read.stored import read_manifest

_MARKERS = (files.RUN, files.EPISODES, files.REPORT)


def find_shards(paths: Sequence[Path], partial: bool = False) -> list[Path]:
    """Expand `paths` into run folders of ours and bare report files, each listed once.

    A sweep that lacks a job is refused, unless `partial`.
    """
    shards: dict[Path, Path] = {}
    for path in paths:
        for shard in _expand(path, partial):
            shards.setdefault(shard.resolve(), shard)
    return list(shards.values())


def is_sweep(folder: Path) -> bool:
    return (folder / files.SWEEP).exists()


def is_derived(folder: Path) -> bool:
    claims = read_manifest(folder / files.REPORT)
    return claims is not None and claims.run_id.startswith(f"{DERIVED}-")


def _expand(path: Path, partial: bool) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        is_ours = path.name in _MARKERS and path.with_name(files.RUN).exists()
        return [path.parent if is_ours else path]
    if not is_sweep(path) and (shard := _shard_in(path)):
        return [shard]
    for sweep, absent in absent_jobs(path).items() if not partial else ():
        planned = files.load(SweepRecord, sweep / files.SWEEP).jobs
        raise InputError(
            f"{sweep} is unfinished: {planned - len(absent)} of {planned} jobs began. One that is "
            f"missing: {absent[0]}. Repeat its command, or add --partial."
        )
    shards: list[Path] = []
    for folder, _, names in files.walk(path):
        if lost := [folder / name for name in names if _is_dangling(folder / name)]:
            raise InputError(f"{lost[0]} is a link to nothing, and may have been a shard.")
        # A merged report in a sweep's folder holds no episodes of its own.
        if not set(_MARKERS).isdisjoint(names) and not is_derived(folder):
            shards += filter(None, [_shard_in(folder)])
    if not shards:
        raise InputError(f"{path} holds no run and no {files.REPORT}, at any depth.")
    return shards


def absent_jobs(path: Path) -> dict[Path, list[str]]:
    """Describe the jobs that each sweep under `path` lacks, if it lacks any."""
    sweeps = (
        [at for at, _, names in files.walk(path) if files.SWEEP in names] if path.is_dir() else []
    )
    absent = {at: files.load(SweepRecord, at / files.SWEEP).absent_jobs(at) for at in sweeps}
    return {sweep: jobs for sweep, jobs in absent.items() if jobs}


def _is_dangling(path: Path) -> bool:
    return path.is_symlink() and not path.exists()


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
