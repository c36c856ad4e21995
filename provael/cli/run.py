"""`provael [overrides]`."""

from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from provael.cli import launch
from provael.config import RunConfig, validate
from provael.errors import InputError


def main(arguments: list[str]) -> int:
    if {"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments):
        from provael.cli import sweep

        return sweep.main(arguments)
    return launch.launch("config", arguments, partial(launch.in_folder, _run))


def play(config: RunConfig, folder: Path, *, alone: bool) -> int:
    """Play one run into `folder`, log it, and return its exit code.

    A job of a sweep is not `alone`: only the merged report is judged and shown.
    """
    from provael.cli.calibrate import how_to_calibrate
    from provael.cli.display import progress_bar, show_findings
    from provael.predicates.calibrated import UncalibratedError
    from provael.records.files import HTML, MARKDOWN
    from provael.runner import execute
    from provael.tracking import log_run

    try:
        with progress_bar() as progress:
            findings = execute(config, folder, progress, judge=alone)
    except UncalibratedError as error:
        raise InputError(f"{error}\n{how_to_calibrate()}") from error
    logged = log_run(config.tracking, findings, folder) if config.tracking.enabled else None
    if alone:
        show_findings(findings)
        if logged:
            print(f"MLflow: {logged}")
        print(f"Report: {folder / MARKDOWN}, and {HTML} beside it")
    return findings.exit_code


def _run(composed: DictConfig, folder: Path) -> int:
    return play(validate(composed, RunConfig), folder, alone=True)
