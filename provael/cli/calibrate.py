"""`provael calibrate [overrides]`."""

from contextlib import suppress
from pathlib import Path

from omegaconf import DictConfig

from provael.launching.advice import command_line, shared_overrides
from provael.launching.job import fit_zones
from provael.launching.launch import OnlyDescribedError, launched


def main(arguments: list[str]) -> int:
    with suppress(OnlyDescribedError), launched("calibrate", arguments) as launch:
        launch.each_job(_calibrate)
    return 0


def _calibrate(composed: DictConfig, folder: Path) -> None:
    from provael.cli.display import show_calibration

    zones = fit_zones(composed, folder)
    show_calibration(zones.calibration)
    use = (f"protocol={composed.protocol}", "predicate=calibrated", f"predicate.path={zones.path}")
    print(f"To use it, run:\n  {command_line(*shared_overrides(), *use)}")
