"""Play one composed run, alone or as a job of a sweep."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig

from provael.config import RunConfig
from provael.errors import InputError
from provael.play.sweep_folder import SweepSeat
from provael.tracking.logbook import Logbooks

logbooks = Logbooks()
"""Those of this process. The command closes them when it ends."""


def play(
    config: RunConfig,
    folder: Path,
    *,
    alone: bool,
    seat: SweepSeat | None = None,
) -> int:
    """Play one run into `folder`, log it, and return its exit code.

    A job of a sweep is not `alone`: only the merged report is judged and shown.
    """
    from provael.cli.calibrate import how_to_calibrate
    from provael.cli.display import show_findings, show_paired
    from provael.predicates.calibrated import UncalibratedError
    from provael.progress import progress_bar
    from provael.records.files import HTML, MARKDOWN
    from provael.report.write import comparison
    from provael.runner import execute
    from provael.tracking.runs import log_run

    overrides = list(HydraConfig.get().overrides.task) if HydraConfig.initialized() else []
    book = logbooks.get(config.tracking)
    try:
        with progress_bar() as progress:
            opening = book.open if book else None
            findings = execute(
                config, folder, progress, alone, command=overrides, seat=seat, on_start=opening
            )
    except UncalibratedError as error:
        raise InputError(f"{error}\n{how_to_calibrate()}") from error
    if alone:  # First, so that a slow tracking server does not hold the verdict back.
        show_findings(findings)
    if findings.comparison:
        show_paired(findings.comparison)
    (folder,) = findings.study.sources
    logged = log_run(config.tracking, findings, folder, book) if book else None
    if alone:
        if logged:
            print(f"MLflow: {logged}")
        print(f"Report: {folder / MARKDOWN}, and {HTML} beside it")
    if findings.comparison:
        print(f"Comparison: {folder / comparison.HTML}")
    return findings.exit_code
