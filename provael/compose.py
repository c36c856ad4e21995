"""What a launch does to overrides before Hydra composes them, and Hydra's errors put plainly."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from provael.comparison.baseline import with_baseline_defaults
from provael.config import CalibrationConfig, RunConfig
from provael.errors import InputError, missing_extra, unknown
from provael.replay.planning import with_recorded_defaults
from provael.settings.groups import GROUPS, options
from provael.settings.overrides import as_hydra_reads


def check_single_run(composed: DictConfig) -> None:
    """Refuse what only a sweep would honour, so that it is not silently played here as one run."""
    if composed.hydra.mode == RunMode.MULTIRUN:
        raise InputError("This config is a sweep. Play it with provael.sweep, or the command line.")
    if (launcher := composed.hydra.runtime.choices.get("hydra/launcher")) != "basic":
        raise InputError(
            f"The launcher {launcher} starts only the jobs of a sweep, and this run would be "
            "played right here. Add -m, or set launcher=basic."
        )


def named_folder(composed: DictConfig, key: str) -> Path:
    """Return the folder that `key` names. An empty name, as from an unset variable, is refused."""
    name = OmegaConf.select(composed, key, throw_on_missing=True)
    if name is None or not str(name).strip():
        raise InputError(f"{key} is empty. Name a folder, or leave it out.")
    return Path(str(name)).expanduser()


def expand_overrides(arguments: Iterable[str]) -> list[str]:
    """Make overrides as people type them into what Hydra reads, with a stored run's defaults."""
    return with_baseline_defaults(with_recorded_defaults(as_hydra_reads(arguments)))


def implied_keys(typed: Iterable[str], expanded: Iterable[str]) -> set[str]:
    """Name the keys whose overrides `expand_overrides` added from a stored run."""
    given = {word.partition("=")[0].lstrip("+").replace("defense", "defence") for word in typed}
    return {word.partition("=")[0].lstrip("+") for word in expanded} - given


@contextlib.contextmanager
def plain_errors(config_name: str) -> Iterator[None]:
    """Say in one line what Hydra says in several."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        model = CalibrationConfig if config_name == "calibrate" else RunConfig
        raise _translate(error, model.model_fields) from error
    except OSError as error:
        if error.filename is None:
            raise
        raise InputError(f"Cannot use {error.filename} as a folder: {error.strerror}.") from error


def _translate(error: Exception, keys: Iterable[str]) -> InputError:
    text = str(error)
    if isinstance(error, MissingConfigException):
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if group == "hydra/launcher" and name.startswith(("ray", "submitit")):
            return missing_extra("This launcher", "ray" if "ray" in name else "slurm")
        if choices := error.options or (options(group) if group in GROUPS else None):
            return unknown(group, name, choices)
    if isinstance(error, OverrideParseException):
        return InputError(
            f"Cannot read the override {error.override!r}: {text.splitlines()[0]}. Write "
            "KEY=VALUE, with lists as 'tasks=[0,3]'."
        )
    if match := re.match(r"Could not override '(.+?)'\.\s+To append", text):
        if "." in match[1]:
            return InputError(
                f"Unknown key {match[1]!r}. Add --cfg job to see the keys of this run."
            )
        return unknown("key", match[1], keys)
    cause = f" {error.__cause__}" if error.__cause__ else ""
    return InputError(" ".join(f"{text}{cause}".split()))
