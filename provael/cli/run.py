"""`provael [overrides]`: hand the command line to Hydra, and keep our own errors and exit codes."""

import contextlib
import os
import re
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from provael.cli.conf import CONF, GROUPS
from provael.config import RunConfig, validate
from provael.errors import InputError, unknown


def main(arguments: list[str]) -> int:
    exit_codes = [0]

    @hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
    def job(composed: DictConfig) -> None:
        exit_codes.append(_run(composed))

    # Hydra refuses `+` on a group that has a default, and all of ours do.
    plus_group = re.compile(rf"^\+{{1,2}}(?=({'|'.join(GROUPS)})=)")
    argv, sys.argv = sys.argv, ["provael", *(plus_group.sub("", word) for word in arguments)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Or Hydra prints each error itself, and exits with 1.
    try:
        job()
    except (HydraException, OmegaConfBaseException) as error:
        raise _translate(error) from error
    finally:
        sys.argv = argv
    return max(exit_codes)


def _run(composed: DictConfig) -> int:
    runtime = HydraConfig.get().runtime
    folder = Path(runtime.output_dir)
    with contextlib.suppress(ValueError):
        folder = folder.relative_to(Path.cwd())
    # A plug-in's classes may lie beside its YAML files.
    sys.path += [s.path for s in runtime.config_sources if s.provider == "command-line"]
    try:
        return _play_and_show(validate(composed), folder)
    except InputError:
        with contextlib.suppress(OSError):
            folder.rmdir()  # Hydra made it before anything was checked. This fails unless empty.
        raise


def _play_and_show(config: RunConfig, folder: Path) -> int:
    from provael.cli.display import progress_bar, show_findings
    from provael.records.files import MARKDOWN
    from provael.runner import execute, resume_hint
    from provael.tracking import log_run

    try:
        with progress_bar() as progress:
            findings = execute(config, folder, progress)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(resume_hint(folder)) from None
    logged = log_run(config.tracking, findings, folder) if config.tracking.enabled else None
    show_findings(findings)
    if logged:
        print(f"MLflow: {logged}")
    print(f"Report: {folder / MARKDOWN}")
    return findings.exit_code


def _translate(error: Exception) -> InputError:
    """Say in one line what Hydra says in several."""
    text = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        return unknown(group, name, error.options)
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
        return unknown("key", match[1], RunConfig.model_fields)
    cause = f" {error.__cause__}" if error.__cause__ else ""
    return InputError(" ".join(f"{text}{cause}".split()))
