"""Checks that run once Hydra has composed a command, and before it makes any folder."""

import contextlib
import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from provael.compose import check_single_run, named_folder
from provael.errors import InputError
from provael.groups import options
from provael.play.sweep_folder import enrol
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.roles import BENIGN
from provael.records.sweep import SweepJob
from provael.scoring.verdict import check_names

MAX_JOBS = 10_000
_HOW_NOT_WHAT = ("hydra", "workers", "gpus", "stall_seconds", "tracking", "acceptance", "margin")
_SHARDED = (
    "seed",
    "seeds",
    "episodes_per_seed",
    "tasks",
    "attack",
    "benign",
    "query_budget",
    "ladder",
)
HOST_GPUS = "PROVAEL_HOST_GPUS"
"""Carries `CUDA_VISIBLE_DEVICES`, as JSON, past Submitit's local launcher, which empties it."""
HYDRAS_RECORD = "multirun.yaml"

started: list[DictConfig] = []
"""Hydra's config of the whole sweep, which it hands only to callbacks. Empty for a single run."""
job_keys: list[str] = []
"""The `job_key` of each job of that sweep."""
implied: set[str] = set()
"""The keys whose overrides were not typed, but come from a baseline or a recording."""
footprints: list["Footprint"] = []
"""How the command's folder was before it."""


class Refused(BaseException):
    """Carries an error past Hydra, which turns a callback's `Exception` into a warning."""


class Watcher(Callback):
    """Checks a run's folder and launcher, and records a sweep's jobs before the first begins."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            check_single_run(config)
            config.hydra.run.dir = _literal(folder := named_folder(config, "hydra.run.dir"))
            footprints.append(Footprint(folder))
        except Exception as error:
            raise Refused from error

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            config.hydra.sweep.dir = _literal(folder := named_folder(config, "hydra.sweep.dir"))
            if config.hydra.job.config_name == "config":
                _record(config, folder)
        except Exception as error:
            raise Refused from error


class Footprint:
    """What a command adds to its folder before anything is checked, so as to take it back."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._made = folder, time.time()
        self._new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
        self._children = set(folder.glob("*"))
        self._runs = set(folder.rglob(files.RUN)) if (folder / files.SWEEP).exists() else set()
        kept = (folder / name for name in (files.SWEEP, HYDRAS_RECORD, files.LOCK))
        self._files = {path: path.read_bytes() if path.is_file() else None for path in kept}

    def has_played(self) -> bool:
        """Whether any job of a sweep has begun, or gone on, since the command did."""
        paths = (path for name in (files.RUN, files.EPISODES) for path in self._folder.rglob(name))
        return any(path.stat().st_mtime >= self._made for path in paths)

    def undo_sweep(self) -> None:
        """Put a sweep's own files back as they were, unless a new job has begun."""
        if set(self._folder.rglob(files.RUN)) <= self._runs:
            for path, content in self._files.items():
                with contextlib.suppress(OSError):
                    path.unlink() if content is None else path.write_bytes(content)

    def remove_empty_folders(self) -> None:
        """Hydra makes each job's folder before the job is checked."""
        for path in (*set(self._folder.glob("*")) - self._children, *self._new_folders):
            with contextlib.suppress(OSError):
                path.rmdir()


def job_key(config: DictConfig) -> str:
    """Hash all of a job's config that decides what it plays."""
    return _digest(config, [str(key) for key in config if key not in _HOW_NOT_WHAT])


def shown_overrides(overrides: list[str]) -> list[str]:
    """Return the overrides that tell of a job. A tracking address may hold a password."""
    return [word for word in overrides if not word.startswith(("tracking.", "workers="))]


def is_typed(word: str) -> bool:
    """Whether an override of Hydra's own keys is the user's, and not one that the launch added."""
    return not word.lstrip("+").startswith(("hydra.callbacks.provael", "hydra.mode"))


def _literal(folder: Path) -> str:
    return str(folder).replace("${", "\\${")


def _record(master: DictConfig, folder: Path) -> None:
    loader = GlobalHydra.instance().config_loader()
    grid = _grid(master)
    configs = [loader.load_sweep_config(master, overrides) for overrides in grid]
    jobs = {
        job_key(config): SweepJob(overrides=shown_overrides(overrides), sweep_tasks=tasks)
        for overrides, config, tasks in zip(grid, configs, _sweep_tasks(configs), strict=True)
    }
    _check_none_merges_stopped(configs)
    arms = {BENIGN, *(arm for config in configs for arm in config.attack)}
    criteria = {str(config.acceptance) for config in configs}
    if len(criteria) > 1:
        raise InputError("acceptance judges the whole sweep, so it cannot vary between jobs.")
    if len({(str(config.baseline), str(config.margin)) for config in configs}) > 1:
        raise InputError("baseline and margin judge the whole sweep, so they cannot vary.")
    if master.margin is not None and master.baseline is None and len(_experiments(configs)) == 1:
        raise InputError("margin needs a baseline, or a sweep over policies or defences.")
    acceptance = None if master.acceptance is None else str(master.acceptance)
    if acceptance is not None:
        check_names(load_acceptance(Path(acceptance)), sorted(arms), options("attack"))
    os.environ[HOST_GPUS] = json.dumps(os.environ.get("CUDA_VISIBLE_DEVICES"))
    footprints.append(Footprint(folder))
    started.append(master)
    job_keys.extend(jobs)
    enrol(folder, jobs, acceptance)


def _sweep_tasks(configs: list[DictConfig]) -> list[list[Any] | None]:
    """For each job, gather the tasks of all that have its suite and policy. None stands for all."""
    subjects = [_digest(config, ("suite", "policy", "horizon")) for config in configs]
    gathered: dict[str, dict[str, Any]] = defaultdict(dict)
    for subject, config in zip(subjects, configs, strict=True):
        asked = config.tasks if OmegaConf.is_list(config.tasks) else [config.tasks]
        gathered[subject] |= {str(t): t for t in asked if not OmegaConf.is_config(t)}
    shared = [list(gathered[subject].values()) for subject in subjects]
    return [None if None in tasks or "all" in tasks else tasks for tasks in shared]


def _check_none_merges_stopped(configs: list[DictConfig]) -> None:
    stopped = {job_key(config): config for config in configs if config.stop == "decided"}.values()
    if len(_experiments(stopped)) < len(stopped):
        raise InputError(
            "Runs with stop=decided do not merge, so a sweep of them cannot vary the seeds, tasks "
            "or arms. Play those in one run, or set stop=fixed."
        )


def _experiments(configs: Iterable[DictConfig]) -> set[str]:
    """Jobs that differ only in their seeds, tasks and arms are shards of one experiment."""
    ignored = (*_HOW_NOT_WHAT, *_SHARDED)
    return {_digest(c, [str(key) for key in c if key not in ignored]) for c in configs}


def _digest(config: DictConfig, keys: Sequence[str]) -> str:
    return files.digest_of(
        OmegaConf.to_yaml(OmegaConf.masked_copy(config, [*keys]), sort_keys=True)
    )


def _grid(master: DictConfig) -> list[list[str]]:
    """List each job's overrides, as Hydra's sweeper will."""
    if not (sweeper := master.hydra.sweeper._target_).endswith(f".{BasicSweeper.__name__}"):
        raise InputError(
            f"The sweeper {sweeper} is not supported. A sweep must list its jobs before the first, "
            "and has no one figure to optimise. List the values, as in -m seed=0,5."
        )
    params = [f"{key}={values}" for key, values in (master.hydra.sweeper.params or {}).items()]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    overrides = parser.parse_overrides([*params, *master.hydra.overrides.task])
    swept = [each for each in overrides if each.is_discrete_sweep()]
    if math.prod(len(list(islice(o.sweep_iterator(), MAX_JOBS + 1))) for o in swept) > MAX_JOBS:
        raise InputError(f"This sweep is over the limit of {MAX_JOBS:,} jobs.")
    (jobs,) = BasicSweeper.split_arguments(overrides, None)
    return jobs
