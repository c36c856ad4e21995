"""`provael calibrate [overrides]`."""

import re
import shlex
from functools import partial
from pathlib import Path

from hydra import compose
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from provael.cli import launch
from provael.config import CalibrationConfig, validate
from provael.errors import InputError

# The overrides that a calibration and the run that it serves have in common.
_SHARED = re.compile(r"[+~]*(experiment|suite|policy|attack|tasks|horizon|query_budget|workers)\b")


def main(arguments: list[str]) -> int:
    return launch.launch("calibrate", arguments, partial(launch.in_folder, _calibrate))


def how_to_calibrate() -> str:
    """Tell the user of the present run what to type."""
    from provael.calibration.splits import plan_splits

    alternative = "Or add protocol=v1 to score against the default box."
    for extra in ([], ["face=all"]):
        composed = compose("calibrate", [*_shared_overrides(), *extra])
        try:
            episodes = plan_splits(validate(composed, CalibrationConfig)).episodes
        except InputError as error:
            obstacle = error
            continue
        command = _command("calibrate", *_shared_overrides(), *extra)
        return f"To calibrate it, in {episodes:,} episodes, run:\n  {command}\n{alternative}"
    return f"{obstacle} {alternative}"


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
    command = _command(*_shared_overrides(), *use, f"predicate.path={folder / CALIBRATION}")
    print(f"To use it, run:\n  {command}")
    return 0


def _shared_overrides() -> list[str]:
    return [word for word in HydraConfig.get().overrides.task if _SHARED.match(word)]


def _command(*words: str) -> str:
    folders = [word for folder in launch.plug_in_folders() for word in ("--config-dir", folder)]
    at = int(words[0] == "calibrate")
    return shlex.join(["python", "-m", "provael", *words[:at], *folders, *words[at:]])
