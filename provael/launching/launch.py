"""Hand a command line to Hydra, and keep our own errors and exit codes."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from provael.compose import expand_overrides, implied_keys, plain_errors
from provael.errors import resume_hint
from provael.groups import CONF
from provael.launching import hooks


def launch(config_name: str, arguments: list[str], task: Callable[[DictConfig], int]) -> int:
    """Run `task` on each config that Hydra composes, and return the worst exit code seen here."""
    exit_codes, errors = [0], []

    @hydra.main(config_path=str(CONF), config_name=config_name, version_base="1.3")
    def job(composed: DictConfig) -> None:
        try:
            exit_codes.append(task(composed))
        except Exception as error:  # Hydra would print the overrides, and one may hold a password.
            errors.append(error)

    words = expand_overrides(arguments)
    at = next((i for i, word in enumerate(words) if "=" in word and word[0] != "-"), 0)
    watch = f"+hydra.callbacks.provael._target_={hooks.__name__}.Watcher"
    argv, sys.argv = sys.argv, ["provael", *words[:at], watch, *words[at:]]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Or Hydra prints each error itself, and exits with 1.
    for state in (hooks.started, hooks.job_keys, hooks.footprints, hooks.implied):
        state.clear()
    hooks.implied.update(implied_keys(arguments, words))
    try:
        with plain_errors(config_name):
            try:
                job()
            except hooks.Refused as refusal:
                raise refusal.__cause__ or refusal from None
    finally:
        sys.argv = argv
    if errors:
        raise errors[0]
    return max(exit_codes)


def plug_in_folders() -> list[str]:
    sources = HydraConfig.get().runtime.config_sources
    return [source.path for source in sources if source.provider == "command-line"]


def in_folder(task: Callable[[DictConfig, Path], int], composed: DictConfig) -> int:
    """Run `task` with the folder that Hydra chose for it."""
    runtime = HydraConfig.get().runtime
    folder = Path(runtime.output_dir)
    with contextlib.suppress(ValueError):
        folder = folder.relative_to(runtime.cwd)
    # A plug-in's classes may lie beside its YAML files.
    sys.path += [each for each in plug_in_folders() if each not in sys.path]
    try:
        with contextlib.chdir(runtime.cwd):  # Paths are as typed, whatever `hydra.job.chdir` says.
            return task(composed, folder)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(resume_hint(f"hydra.run.dir={folder}")) from None
    finally:
        if HydraConfig.get().mode != RunMode.MULTIRUN:
            with contextlib.chdir(runtime.cwd):
                for footprint in hooks.footprints:
                    footprint.remove_empty_folders()
