"""`provael [overrides]`: one run, or a sweep if the composed config says so."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from provael.cli import hooks, launch, sweep
from provael.cli.job import logbooks, play
from provael.config import RunConfig, validate


def main(arguments: list[str]) -> int:
    started = datetime.now(UTC)
    with logbooks:
        with sweep.attending():
            exit_code = launch.launch("config", arguments, partial(launch.in_folder, _job))
        return sweep.conclude(arguments, started) if hooks.started else exit_code


def _job(composed: DictConfig, folder: Path) -> int:
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        return sweep.play_job(composed, folder)
    return play(validate(composed, RunConfig), folder, alone=True)
