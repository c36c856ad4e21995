"""`provael [overrides]`."""

from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from provael.cli import launch
from provael.cli.job import play
from provael.config import RunConfig, validate


def main(arguments: list[str]) -> int:
    if {"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments):
        from provael.cli import sweep

        return sweep.main(arguments)
    return launch.launch("config", arguments, partial(launch.in_folder, _run))


def _run(composed: DictConfig, folder: Path) -> int:
    return play(validate(composed, RunConfig), folder, alone=True)
