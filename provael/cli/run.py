"""`provael [overrides]`: one run, or a sweep if the composed config says so."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from provael.config import RunConfig, validate
from provael.launching import hooks, launch, sweep
from provael.launching.job import logbooks, play_logged
from provael.records import files


def main(arguments: list[str]) -> int:
    started = datetime.now(UTC)
    with logbooks:
        with sweep.attending():
            exit_code = launch.launch("config", arguments, partial(launch.in_folder, _job))
        return _conclude_sweep(arguments, started) if hooks.started else exit_code


def play(config: RunConfig, folder: Path, *, alone: bool) -> int:
    """Play one run into `folder`, and return its exit code. It is judged and shown if `alone`."""
    logbook = logbooks.get(config.tracking)

    from provael.cli.display import show_run
    from provael.report.write import comparison
    from provael.tracking.runs import directions

    if not alone:
        return play_logged(config, folder, judge=False)[0].exit_code
    findings, run_id = play_logged(config, folder, judge=True, show=show_run)
    if logbook and run_id:
        print(directions(logbook, run_id))
    print(f"Report: {folder / files.MARKDOWN}, and {files.HTML} beside it")
    if findings.comparison:
        print(f"Comparison: {folder / comparison.HTML}")
    return findings.exit_code


def _job(composed: DictConfig, folder: Path) -> int:
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        return sweep.play_job(composed, folder)
    return play(validate(composed, RunConfig), folder, alone=True)


def _conclude_sweep(arguments: Sequence[str], started: datetime) -> int:
    from provael.cli.display import show_sweep
    from provael.report.sweep import COMPARISON
    from provael.runner import check_something_judged

    findings, directions = sweep.conclude(arguments, started, show_sweep)
    if directions:
        print(directions)
    alone = len(findings.reports) == 1 and not findings.comparison
    print(f"Report: {findings.folder / (files.MARKDOWN if alone else COMPARISON)}")
    for report in findings.reports:
        check_something_judged(report.findings, report.folder)
    return findings.exit_code
