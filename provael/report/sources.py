"""Find and read what there is to report on: run folders, sweep folders and report files."""

from collections.abc import Sequence
from pathlib import Path

from provael.errors import InputError
from provael.records import files
from provael.records.journal import read_journal
from provael.records.manifest import DERIVED, Seal
from provael.records.report import Report
from provael.records.run import RunRecord
from provael.report.audit import check_trajectories, contradictions, seal_problems
from provael.report.scoring import score_run
from provael.report.study import Study

_MARKERS = (files.RUN, files.EPISODES, files.REPORT)


def find_shards(paths: Sequence[Path]) -> list[Path]:
    """Expand `paths` into run folders of ours and bare report files, each listed once."""
    shards: dict[Path, Path] = {}
    for path in paths:
        for shard in _expand(path):
            shards.setdefault(shard.resolve(), shard)
    return list(shards.values())


def read_shard(shard: Path) -> Study:
    """Read one of `find_shards`' answers, refusing it if any part contradicts another."""
    stored_path = shard / files.REPORT if shard.is_dir() else shard
    stored = read_report(stored_path) if stored_path.exists() else None
    study = read_run(shard) if shard.is_dir() else None
    if stored and (problems := stored_problems(stored_path, stored, study)):
        more = f" (and {len(problems) - 3} more)" if len(problems) > 3 else ""
        mend = " Delete it to report from the journal alone." if study else ""
        raise InputError(f"{stored_path} cannot be trusted: {'; '.join(problems[:3])}{more}.{mend}")
    if study:
        return study
    assert stored is not None
    return Study(stored, (shard,))


def read_report(path: Path) -> Report:
    report = files.load(Report, path)
    check_trajectories(report, path)
    return report


def read_run(folder: Path) -> Study:
    """Score a finished run from its journal."""
    run = files.load(RunRecord, folder / files.RUN)
    episodes = read_journal(folder / files.EPISODES, run)
    if len(episodes) < (planned := sum(1 for _ in run.episode_keys())):
        raise InputError(
            f"{folder} is unfinished: {files.EPISODES} holds {len(episodes)} of its {planned} "
            f"episodes. Run the same command with hydra.run.dir={folder} to play the rest."
        )
    faults = {f"{e.fault.source}: {e.fault.message}" for e in episodes.values() if e.fault}
    return Study(score_run(run, episodes), (folder,), (run,), tuple(sorted(faults)))


def stored_problems(path: Path, report: Report, journal: Study | None) -> list[str]:
    """Check a stored report against its episodes, and against its manifest and journal if any."""
    problems = contradictions(report)
    if seal := read_seal(path):
        problems += seal_problems(report, seal)
    if journal and journal.report.results != report.results:
        problems.append(f"its episodes are not those of {files.EPISODES}")
    return problems


def read_seal(report_path: Path) -> Seal | None:
    manifest = report_path.with_name(files.MANIFEST)
    if report_path.name == files.REPORT and manifest.exists():
        return files.load(Seal, manifest)
    return None


def _expand(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        is_ours = path.name in _MARKERS and path.with_name(files.RUN).exists()
        return [path.parent if is_ours else path]
    if shard := _shard_in(path):
        return [shard]
    # A sweep. An earlier merge kept inside it holds no episodes of its own.
    folders = {found.parent for name in _MARKERS for found in path.rglob(name)}
    jobs = sorted(folders, key=lambda folder: [(len(part), part) for part in folder.parts])
    shards = [shard for job in jobs if not is_derived(job) and (shard := _shard_in(job))]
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


def is_derived(folder: Path) -> bool:
    seal = read_seal(folder / files.REPORT)
    return seal is not None and seal.run_id.startswith(f"{DERIVED}-")
