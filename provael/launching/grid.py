"""List a sweep's jobs before the first begins, and check that they make one sweep."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from provael.config import RunConfig, validate
from provael.errors import InputError, unknown
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.conditions import one_target
from provael.records.roles import BENIGN
from provael.records.sweep import SweepJob
from provael.records.targets import spoken
from provael.scoring.improvement import parse_claim
from provael.scoring.labels import base_name
from provael.scoring.verdict import check_names
from provael.settings.groups import options

MAX_JOBS = 10_000
_HOW_NOT_WHAT: tuple[str, ...] = ("hydra", "workers", "gpus", "stall_seconds", "tracking")
_HOW_NOT_WHAT += ("pictures", "acceptance", "margin", "improves")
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


def job_key(config: DictConfig) -> str:
    """Hash all of a job's config that decides what it plays."""
    return _digest(config, [str(key) for key in config if key not in _HOW_NOT_WHAT])


def shown_overrides(overrides: list[str]) -> list[str]:
    """Return the overrides that describe a job. A tracking address may hold a password."""
    return [word for word in overrides if not word.startswith(("tracking.", "workers="))]


def checked_jobs(master: DictConfig) -> dict[str, SweepJob]:
    """Return the jobs of a sweep's config by their `job_key`, in the command's order."""
    loader = GlobalHydra.instance().config_loader()
    grid = _grid(master)
    configs = [loader.load_sweep_config(master, overrides) for overrides in grid]
    jobs = {
        job_key(config): SweepJob(overrides=shown_overrides(overrides), sweep_tasks=tasks)
        for overrides, config, tasks in zip(grid, configs, _sweep_tasks(configs), strict=True)
    }
    _check_none_merges_stopped(configs)
    _check_one_target(configs)
    arms = {BENIGN, *(arm for config in configs for arm in config.attack)}
    criteria = {str(config.acceptance) for config in configs}
    if len(criteria) > 1:
        raise InputError("acceptance judges the whole sweep, so it cannot vary between jobs.")
    if len({(str(c.baseline), str(c.margin), str(c.improves)) for c in configs}) > 1:
        raise InputError(
            "baseline, margin and improves judge the whole sweep, so they cannot vary."
        )
    if master.improves is not None:
        arm, _ = parse_claim(str(master.improves), master.margin)
        if base_name(arm) not in arms and not any(config.ladder for config in configs):
            raise unknown("attack or shift in improves,", arm, sorted(arms))
    if len({(str(config.threats), config.standard) for config in configs}) > 1:
        raise InputError("threats are of the whole sweep, so they cannot vary between jobs.")
    if master.threats is not None:
        _check_threats(configs[0], sorted(arms))
    if master.margin is not None and master.baseline is None and len(_experiments(configs)) == 1:
        raise InputError("margin needs a baseline, or a sweep over policies or defences.")
    if master.acceptance is not None:
        check_names(load_acceptance(Path(str(master.acceptance))), sorted(arms), options("attack"))
    return jobs


def _check_threats(config: DictConfig, arms: list[str]) -> None:
    """A job may play only some of a threat model's arms, so it cannot tell a misspelt one."""
    from provael.play.threats import check_members

    threats = validate(
        OmegaConf.masked_copy(config, [*map(str, config.keys() - {"hydra"})]), RunConfig
    ).threats
    check_members({name: [*map(base_name, asked)] for name, asked in (threats or {}).items()}, arms)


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


def _check_one_target(configs: list[DictConfig]) -> None:
    """Refuse now the jobs that could not be merged once they were played."""
    targets: dict[str, str | None] = {}
    for index, config in enumerate(configs):
        arms = (arm for arm in config.attack.values() if OmegaConf.is_dict(arm))
        fetching = [arm for arm in arms if "fetch" in str(arm.get("objective"))]
        if named := [spoken(str(arm.target)) for arm in fetching if arm.get("target")]:
            targets[f"job {index}"] = named[0]
        elif fetching:
            targets[f"job {index}"] = None
    one_target(targets)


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
