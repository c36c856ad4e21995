"""Play one job that Hydra has composed, and log it as it goes.

The imports that take seconds come late, so that MLflow loads beside them.
"""

import os
import sys
import traceback
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from provael.config import CalibrationConfig, RunConfig, validate
from provael.errors import ProvaelError, RunError, resume_hint
from provael.launching.advice import advised
from provael.launching.grid import job_key, shown_overrides
from provael.play.sweep_folder import SweepSeat
from provael.records import files
from provael.records.sweep import Failure
from provael.support.progress import progress_bar
from provael.tracking.logbook import Logbooks

if TYPE_CHECKING:
    from provael.calibration.result import FittedZones
    from provael.report.publish import Findings

_GPUS = "CUDA_VISIBLE_DEVICES"


Show = Callable[[Any], None]
"""Given the findings before they are logged, so that a slow server holds no verdict back, and then
the lines of text that say where they are."""


@dataclass(frozen=True)
class JobPlayer:
    """Plays the runs of one launch. A launcher may send a copy of it to another process."""

    logbooks: Logbooks | None
    """Those of the launch. None in another process, where each job opens its own."""
    implied: Collection[str] = ()
    """The keys whose overrides were not typed, but come from a baseline or a recording."""
    hydra_overrides: Sequence[str] = ()
    """The overrides of Hydra's own keys that were typed."""
    host_gpus: str | None = field(default_factory=lambda: os.environ.get(_GPUS))
    """The GPUs that the launch could see. Submitit's local launcher hides them from its jobs."""

    def play_alone(self, composed: DictConfig, folder: Path, show: Show) -> "Findings":
        """Play and judge a run that is no part of a sweep."""
        return self.play(validate(composed, RunConfig), folder, True, None, show)[0]

    def play_in_sweep(self, composed: DictConfig, offered: Path) -> Failure | None:
        """Play a job of a sweep. If it fails, say why at once, and return that."""
        hydra, key = HydraConfig.get(), job_key(composed)
        sweep, name = Path(hydra.sweep.dir).expanduser(), f"Job {hydra.job.num}"
        print(f"{name}: {' '.join(shown_overrides(hydra.overrides.task))}", file=sys.stderr)
        try:
            config = validate(composed, RunConfig)
            # Jobs merge only if all or none share the policy, so they do not each choose.
            config = config.model_copy(update={"shared_policy": bool(config.shared_policy)})
            is_local = hydra.runtime.choices.get("hydra/launcher") == "submitit_local"
            if is_local and hydra.launcher.gpus_per_node is None:
                os.environ.pop(_GPUS, None)
                os.environ.update({} if self.host_gpus is None else {_GPUS: self.host_gpus})
            self.play(config, offered, False, SweepSeat(sweep, key, offered), lambda shown: None)
        except Exception as error:
            cause = str(error) if isinstance(error, ProvaelError) else traceback.format_exc()
            message = cause.partition(resume_hint(""))[0].strip().replace(".run.dir", ".sweep.dir")
            print(f"{name} failed: {message}", file=sys.stderr)
            return Failure(
                exit_code=getattr(error, "exit_code", RunError.exit_code), message=message
            )
        return None

    def play(
        self, config: RunConfig, folder: Path, judge: bool, seat: SweepSeat | None, show: Show
    ) -> tuple["Findings", str | None]:
        """Play a run into `folder`. Return its findings, and its id in MLflow if it got there.

        Args:
            judge: Whether to give a verdict. A sweep judges only its merged report.
        """
        with ExitStack() as held:
            book = (self.logbooks or held.enter_context(Logbooks())).get(config.tracking)

            from provael.runner import execute
            from provael.tracking.live import LiveRun
            from provael.tracking.runs import directions

            words = list(HydraConfig.get().overrides.task) if HydraConfig.initialized() else []
            typed = [word for word in words if word.partition("=")[0] not in self.implied]
            typed += self.hydra_overrides
            live = held.enter_context(LiveRun(book, typed, seat.sweep if seat else None))
            with advised(), progress_bar() as bar:
                findings = execute(
                    config, folder, bar, judge, command=words, seat=seat, on_start=live.begin
                )
            show(findings)
            if (run_id := live.finish(findings)) and book:
                show(directions(book, run_id))
            return findings, run_id


def fit_zones(composed: DictConfig, folder: Path) -> "FittedZones":
    """Play a calibration into `folder`."""
    from provael.calibration.procedure import calibrate
    from provael.calibration.result import FittedZones
    from provael.calibration.splits import plan_splits

    splits = plan_splits(validate(composed, CalibrationConfig))
    with progress_bar() as progress:
        return FittedZones(folder / files.CALIBRATION, calibrate(splits, folder, progress))
