"""Hand a command line to Hydra, and keep our own errors and exit codes."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from provael.compose import expand_overrides, plain_errors
from provael.errors import InputError, resume_hint
from provael.groups import CONF


def launch(config_name: str, arguments: list[str], task: Callable[[DictConfig], int]) -> int:
    """Run `task` on each config that Hydra composes, and return the worst exit code seen here."""
    exit_codes, errors = [0], []

    @hydra.main(config_path=str(CONF), config_name=config_name, version_base="1.3")
    def job(composed: DictConfig) -> None:
        try:
            exit_codes.append(task(composed))
        except Exception as error:  # Hydra would print the overrides, and one may hold a password.
            errors.append(error)

    argv, sys.argv = sys.argv, ["provael", *expand_overrides(arguments)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Or Hydra prints each error itself, and exits with 1.
    try:
        with plain_errors(config_name):
            job()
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
