"""Record a sweep before its first job, so that no later report can miss one."""

from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from provael.errors import InputError
from provael.records import files
from provael.records.sweep import SweepRecord

started: list[DictConfig] = []
"""Hydra's config of the whole sweep, which it hands only to callbacks."""


class Refused(BaseException):
    """Carries an error past Hydra, which turns a callback's `Exception` into a warning."""


class Watcher(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            _record(config, Path(config.hydra.sweep.dir))
        except Exception as error:
            raise Refused from error
        started.append(config)


def _record(config: DictConfig, folder: Path) -> None:
    grid = [f"{key}={values}" for key, values in (config.hydra.sweeper.get("params") or {}).items()]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    overrides = parser.parse_overrides([*grid, *config.hydra.overrides.task])
    (jobs,) = BasicSweeper.split_arguments(overrides, None)
    if (folder / files.RUN).exists():
        raise InputError(f"{folder} holds a single run. Choose another hydra.sweep.dir.")
    if (path := folder / files.SWEEP).exists():
        if (earlier := files.load(SweepRecord, path).jobs) > len(jobs):
            raise InputError(
                f"{folder} holds a sweep of {earlier} jobs, and this one has {len(jobs)}. Choose "
                "another folder with hydra.sweep.dir=FOLDER."
            )
        for stale in (*folder.glob(files.DECISION), *folder.glob(f"report-*/{files.DECISION}")):
            stale.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    record = SweepRecord(jobs=len(jobs), acceptance=config.acceptance)
    files.write_text(path, files.to_json(record.model_dump()))
