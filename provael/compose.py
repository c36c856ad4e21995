"""From overrides to a checked config, with Hydra's errors put plainly."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from provael.config import CalibrationConfig, RunConfig, validate
from provael.errors import InputError, missing_extra, unknown
from provael.groups import CONF, GROUPS, options
from provael.replay.planning import with_recorded_defaults

_PLUS_GROUP = re.compile(rf"^\+{{1,2}}(?=({'|'.join(GROUPS)})=)")


def configure(overrides: Sequence[str], config_dir: str | Path | None = None) -> RunConfig:
    """Compose and check a run's config."""
    words = expand_overrides(overrides)
    if config_dir is not None:
        sys.path.append(plug_ins := str(Path(config_dir).resolve()))
        words.append(f"hydra.searchpath=['file://{plug_ins}']")
    with plain_errors("config"), initialize_config_dir(str(CONF), version_base="1.3"):
        composed = compose("config", words, return_hydra_config=True)
    HydraConfig.instance().set_config(composed)
    ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    return validate(ours, RunConfig)


def expand_overrides(arguments: Iterable[str]) -> list[str]:
    """Drop `+` from groups, which Hydra would refuse, and let a replay default to its recording."""
    words = [_PLUS_GROUP.sub("", word) for word in arguments]
    given = dict(word.split("=", 1) for word in words if "=" in word)
    for group in GROUPS:
        if given.get(group) in ("null", "", "[]"):
            raise unknown(group, given[group], options(group))
    return with_recorded_defaults(words)


@contextlib.contextmanager
def plain_errors(config_name: str) -> Iterator[None]:
    """Say in one line what Hydra says in several."""
    try:
        yield
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot use {error.filename} as a folder: {error.strerror}.") from error
    except (HydraException, OmegaConfBaseException) as error:
        model = CalibrationConfig if config_name == "calibrate" else RunConfig
        raise _translate(error, model.model_fields) from error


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
