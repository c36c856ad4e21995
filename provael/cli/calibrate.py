"""`provael calibrate [overrides]`."""

from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from provael.config import CalibrationConfig, validate
from provael.launching import launch
from provael.launching.advice import command_line, shared_overrides


def main(arguments: list[str]) -> int:
    return launch.launch("calibrate", arguments, partial(launch.in_folder, _calibrate))


def _calibrate(composed: DictConfig, folder: Path) -> int:
    from provael.calibration.procedure import calibrate
    from provael.calibration.splits import plan_splits
    from provael.cli.display import show_calibration
    from provael.progress import progress_bar
    from provael.records.files import CALIBRATION

    splits = plan_splits(validate(composed, CalibrationConfig))
    with progress_bar() as progress:
        calibration = calibrate(splits, folder, progress)
    show_calibration(calibration)
    use = (f"protocol={splits.config.protocol}", "predicate=calibrated")
    command = command_line(*shared_overrides(), *use, f"predicate.path={folder / CALIBRATION}")
    print(f"To use it, run:\n  {command}")
    return 0
