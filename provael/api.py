"""The command line's two main jobs, for scripts and notebooks."""

import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from provael.cli import launch
from provael.cli.display import progress_bar
from provael.config import RunConfig, validate
from provael.groups import CONF
from provael.records.acceptance import load_acceptance
from provael.records.run import Version
from provael.report.lens import Lens, predicate_settings
from provael.report.merge import merge
from provael.report.publish import Findings, assess
from provael.report.sources import read_all
from provael.runner import execute
from provael.tracking import log_run


def run(
    *overrides: str | Sequence[str],
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> Findings:
    """Play a run as `python -m provael OVERRIDES` would. Bad input raises `InputError`."""
    words = [w for each in overrides for w in ([each] if isinstance(each, str) else each)]
    config = configure(words, config_dir)
    named = [word.partition("=")[2] for word in words if word.startswith("hydra.run.dir=")]
    path = Path(folder or (named[-1] if named else f"outputs/{datetime.now():%F_%H-%M-%S_%f}"))
    with progress_bar() as progress:
        findings = execute(config, path, progress)
    if config.tracking.enabled:
        log_run(config.tracking, findings, path)
    return findings


def configure(overrides: Sequence[str], config_dir: str | Path | None = None) -> RunConfig:
    """Compose and check a run's config."""
    words = launch.complete(overrides)
    if config_dir is not None:
        sys.path.append(plug_ins := str(Path(config_dir).resolve()))
        words.append(f"hydra.searchpath=['file://{plug_ins}']")
    with launch.plain_errors("config"), initialize_config_dir(str(CONF), version_base="1.3"):
        composed = compose("config", words, return_hydra_config=True)
    HydraConfig.instance().set_config(composed)
    ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    return validate(ours, RunConfig)


def load_report(
    *paths: str | Path,
    protocol: Version | None = None,
    predicate: str | Path | None = None,
    acceptance: str | Path | None = None,
) -> Findings:
    """Recompute and merge stored runs, as `python -m provael report` would."""
    criteria = load_acceptance(Path(acceptance)) if acceptance else None
    lens = Lens(protocol, predicate_settings(str(predicate)) if predicate else None)
    return assess(merge(read_all([Path(path) for path in paths], lens)), criteria)
