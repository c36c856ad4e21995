"""The command line's main jobs, for scripts and notebooks."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from provael.calibration import procedure
from provael.calibration.result import FittedZones
from provael.calibration.splits import plan_splits
from provael.comparison.runs import compare_studies
from provael.comparison.sweep import SweepFindings
from provael.compose import compose_job, compose_run
from provael.config import CalibrationConfig
from provael.errors import InputError
from provael.forecast.estimate import Forecast, forecast
from provael.launching import sweep as sweeping
from provael.launching.job import logbooks
from provael.launching.launch import in_folder, launch
from provael.overrides import quoted
from provael.presets import hydra_set_aside
from provael.progress import progress_bar
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.comparison import RunComparison
from provael.records.run import Version
from provael.report.publish import Findings, assess
from provael.report.read.merge import merge
from provael.report.read.rescoring import Rescoring, predicate_settings
from provael.report.read.sources import read_all, read_partial
from provael.report.write import comparison as written
from provael.runner import check_something_judged, execute
from provael.tracking.live import LiveRun
from provael.tracking.logbook import logbook_for


def run(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> Findings:
    """Play a run, as `python -m provael OVERRIDES` would, and write its reports.

    Args:
        overrides: Hydra overrides such as `"attack=paraphrase"`, one by one or in lists.
        folder: Where the run's files go. Name an earlier run's to resume it. By default it is
            `hydra.run.dir` if that is given, or else a new folder in `outputs/`.
        config_dir: A folder of plug-ins. Their classes must lie in a module, for workers to import.

    Raises:
        InputError: Something in the overrides or their files is wrong. No episode was played.
        RunError: The run broke. Its finished episodes are kept.
    """
    words = _words(overrides)
    config, path = compose_run(words, config_dir)
    path = Path(folder).expanduser() if folder else path
    with logbook_for(config.tracking) as book, LiveRun(book, words, None) as live:
        with progress_bar() as progress:
            findings = execute(config, path, progress, command=words, on_start=live.begin)
        live.finish(findings)
    return findings


def sweep(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> SweepFindings:
    """Play a sweep, as `python -m provael -m OVERRIDES` would, and write its reports.

    Args:
        overrides: Hydra overrides, in which commas list the values to sweep, as in `"seed=0,5"`.
        folder: Where the sweep's files go. Name an earlier sweep's to resume it, or to add jobs.
        config_dir: A folder of plug-ins, as for `run`.

    Raises:
        InputError: The sweep, or some job of it, was refused. The others' episodes are kept.
        RunError: Some job broke.
    """
    started, words = datetime.now(UTC), _words(overrides)
    words += [f"hydra.sweep.dir={quoted(str(folder))}"] if folder else []
    flags = ["--config-dir", str(Path(config_dir).expanduser())] if config_dir else []
    with hydra_set_aside(), logbooks:
        with sweeping.attending():
            launch("config", ["-m", *flags, *words], partial(in_folder, sweeping.play_job))
        findings, _ = sweeping.conclude(words, started)
    for report in findings.reports:
        check_something_judged(report.findings, report.folder)
    return findings


def calibrate(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> FittedZones:
    """Fit a policy's zones, as `python -m provael calibrate OVERRIDES` would.

    Args:
        overrides: Those of a run, and a calibration's own, such as `"pooled=true"`.
        folder: Where its files go. Name an earlier calibration's to resume it.
        config_dir: A folder of plug-ins, as for `run`.

    Raises:
        InputError: Something in the overrides is wrong, or the suite cannot be calibrated.
        RunError: It broke. Its finished episodes are kept.
    """
    config, path = compose_job("calibrate", CalibrationConfig, _words(overrides), config_dir)
    path = Path(folder).expanduser() if folder else path
    with progress_bar() as progress:
        calibration = procedure.calibrate(plan_splits(config), path, progress)
    return FittedZones(path / files.CALIBRATION, calibration)


def plan(*overrides: str | Sequence[str], config_dir: str | Path | None = None) -> Forecast:
    """Say what `run` would take with these overrides, as `python -m provael plan` does.

    It times a few seconds of each arm, plays no scored episode, and writes nothing.

    Raises:
        InputError: The run would be refused.
    """
    return forecast(*compose_run(_words(overrides), config_dir))


def load_report(
    *paths: str | Path,
    protocol: Version | None = None,
    predicate: str | Path | None = None,
    acceptance: str | Path | None = None,
    partial: bool = False,
) -> Findings:
    """Recompute and merge stored runs, as `python -m provael report` would. It writes nothing.

    Args:
        paths: Run folders, sweep folders or `report.json` files, all of one experiment.
        protocol: `"v1"` cuts each episode at its first event. By default, that of the runs.
        predicate: Another zone to score by: `"default_box"`, a calibration, or a file with a box.
        acceptance: A file of criteria, which gives the findings a verdict.
        partial: Read what an unfinished run or sweep holds so far. The verdict is never a pass.

    Raises:
        InputError: A file is missing or contradicts itself, or the runs cannot be merged.
    """
    criteria = None if acceptance is None else load_acceptance(Path(acceptance))
    zone = None if predicate is None else predicate_settings(str(predicate))
    read = read_partial if partial else read_all
    shards = read([Path(path).expanduser() for path in paths], Rescoring(protocol, zone))
    return assess(merge(shards), criteria)


def compare(
    *paths: str | Path, margin: float | None = None, out: str | Path | None = None
) -> RunComparison:
    """Test stored runs against the first of them, as `python -m provael compare` does.

    Args:
        paths: Two or more run folders, sweep folders of one experiment, or v2 `report.json` files.
        margin: How much worse any rate may be, from 0 to 1. It gives the comparison a verdict.
        out: Where to write `comparison.json`, `.md`, `.html` and the figures. By default, nowhere.

    Raises:
        InputError: A run cannot be read, or cannot be paired with the first.
    """
    studies = [merge(read_all([Path(path).expanduser()])) for path in paths]
    labels = [f"{path} ({study.title})" for path, study in zip(paths, studies, strict=True)]
    comparison = compare_studies(studies, labels, margin)
    if out is not None:
        try:
            written.write(comparison, Path(out).expanduser(), pdf=True)
        except OSError as error:
            raise InputError(f"Cannot write the comparison to {out}: {error}") from error
    return comparison


def _words(overrides: Sequence[str | Sequence[str]]) -> list[str]:
    return [word for each in overrides for word in ([each] if isinstance(each, str) else each)]
