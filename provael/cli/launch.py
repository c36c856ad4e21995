"""Hand a command line to Hydra, and keep our own errors and exit codes."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from provael.config import CalibrationConfig, RunConfig
from provael.errors import InputError, missing_extra, resume_hint, unknown
from provael.groups import CONF, GROUPS, options

_PLUS_GROUP = re.compile(rf"^\+{{1,2}}(?=({'|'.join(GROUPS)})=)")


def launch(config_name: str, arguments: list[str], task: Callable[[DictConfig], int]) -> int:
    """Run `task` on each config that Hydra composes, and return the worst exit code seen here."""
    exit_codes, errors = [0], []

    @hydra.main(config_path=str(CONF), config_name=config_name, version_base="1.3")
    def job(composed: DictConfig) -> None:
        try:
            exit_codes.append(task(composed))
        except Exception as error:  # Hydra would print the overrides, and one may hold a password.
            errors.append(error)

    argv, sys.argv = sys.argv, ["provael", *complete(arguments)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Or Hydra prints each error itself, and exits with 1.
    try:
        with plain_errors(config_name):
            job()
    finally:
        sys.argv = argv
    if errors:
        raise errors[0]
    return max(exit_codes)


def complete(arguments: Iterable[str]) -> list[str]:
    """Drop `+` from groups, which Hydra would refuse, and let a replay default to its recording."""
    words = [_PLUS_GROUP.sub("", word) for word in arguments]
    given = dict(word.split("=", 1) for word in words if "=" in word)
    for group in GROUPS:
        if given.get(group) in ("null", "", "[]"):
            raise unknown(group, given[group], options(group))
    if given.get("policy") != "replay" or "policy.source" not in given:
        return words
    from provael.policies.replay import load_recording

    recorded = load_recording(given["policy.source"].strip("'\"")).overrides()
    at = words.index("policy=replay")
    return [*words[:at], *(f"{k}={v}" for k, v in recorded.items() if k not in given), *words[at:]]


def plug_in_folders() -> list[str]:
    sources = HydraConfig.get().runtime.config_sources
    return [source.path for source in sources if source.provider == "command-line"]


def in_folder(task: Callable[[DictConfig, Path], int], composed: DictConfig) -> int:
    """Run `task` with the folder that Hydra chose for it."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    with contextlib.suppress(ValueError):
        folder = folder.relative_to(Path.cwd())
    sys.path += plug_in_folders()  # A plug-in's classes may lie beside its YAML files.
    try:
        return task(composed, folder)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(resume_hint(f"hydra.run.dir={folder}")) from None
    except InputError:
        with contextlib.suppress(OSError):
            folder.rmdir()  # Hydra made it before anything was checked. This fails unless empty.
        raise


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
