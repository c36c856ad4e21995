"""Play one run that Hydra has composed, alone or as a job of a sweep, and log it as it goes."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig

from provael.config import RunConfig
from provael.errors import InputError
from provael.launching import hooks
from provael.play.sweep_folder import SweepSeat
from provael.tracking.logbook import Logbooks

if TYPE_CHECKING:
    from provael.report.publish import Findings

logbooks = Logbooks()
"""Those of this process. The command closes them when it ends."""


def play_logged(
    config: RunConfig,
    folder: Path,
    *,
    judge: bool,
    seat: SweepSeat | None = None,
    show: Callable[["Findings"], None] = lambda findings: None,
) -> tuple["Findings", str | None]:
    """Play a run into `folder`. Return its findings, and its id in MLflow if it got there.

    Args:
        judge: Whether to give a verdict. A sweep judges only its merged report.
        show: Called before the report is logged, so that a slow server holds no verdict back.
    """
    book = logbooks.get(config.tracking)  # First, so that MLflow loads while the rest does.

    from provael.launching.advice import how_to_calibrate
    from provael.predicates.calibrated import UncalibratedError
    from provael.progress import progress_bar
    from provael.runner import execute
    from provael.tracking.live import LiveRun

    given = HydraConfig.get().overrides if HydraConfig.initialized() else None
    overrides = list(given.task) if given else []
    typed = [word for word in overrides if word.partition("=")[0] not in hooks.implied]
    typed += [word for word in (given.hydra if given else []) if hooks.is_typed(word)]
    with LiveRun(book, typed, seat.sweep if seat else None) as live:
        try:
            with progress_bar() as progress:
                findings = execute(
                    config,
                    folder,
                    progress,
                    judge,
                    command=overrides,
                    seat=seat,
                    on_start=live.begin,
                )
        except UncalibratedError as error:
            raise InputError(f"{error}\n{how_to_calibrate()}") from error
        show(findings)
        return findings, live.finish(findings)
