"""Play one composed run, alone or as a job of a sweep."""

from pathlib import Path

from provael.config import RunConfig
from provael.errors import InputError


def play(config: RunConfig, folder: Path, *, alone: bool) -> int:
    """Play one run into `folder`, log it, and return its exit code.

    A job of a sweep is not `alone`: only the merged report is judged and shown.
    """
    from provael.cli.calibrate import how_to_calibrate
    from provael.cli.display import show_findings
    from provael.predicates.calibrated import UncalibratedError
    from provael.progress import progress_bar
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
