"""One launch: a command's words, composed by Hydra and played."""

import contextlib
import logging
import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.main import _get_rerun_conf
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from provael import compose
from provael.config import Config, validate
from provael.errors import InputError, resume_hint
from provael.launching.job import JobPlayer, Show
from provael.launching.sweep_jobs import Footprint, Sweep
from provael.settings.overrides import quoted
from provael.settings.plug_ins import plug_ins
from provael.settings.presets import hydra_to_ourselves, plug_in_folder
from provael.tracking.logbook import Logbooks

if TYPE_CHECKING:
    from provael.comparison.sweep_findings import SweepFindings
    from provael.report.publish import Findings

Result = TypeVar("Result")
Folder = str | Path | None


class OnlyDescribedError(InputError):
    """A flag such as `--cfg` asked only to print. On the command line, that is a success."""


@contextlib.contextmanager
def launched(
    name: str, arguments: Sequence[str], config_dir: Folder = None, folder: Folder = None
) -> Iterator["Launch"]:
    """Give Hydra and the import path to one launch, and put them back after the block.

    They belong to the whole process, so a launch in another thread waits for this one to end.

    Args:
        name: The primary config: `config` for a run or a sweep, or `calibrate`.
        arguments: Overrides and Hydra's flags, as they were typed.
        config_dir: A folder of plug-ins, in place of `--config-dir`.
        folder: Where the files go, in place of `hydra.run.dir` or `hydra.sweep.dir`.

    Raises:
        OnlyDescribedError: A flag such as `--cfg` asked only to print, which has been done.
    """
    flags = _parse(arguments)
    config_dir = config_dir or flags.config_dir
    with (
        plug_ins(config_dir),
        hydra_to_ourselves(flags.config_path, config_dir) as hydra,
        _root_logger_put_back(),
    ):
        with compose.plain_errors(name):
            launch = Launch(hydra, name, arguments, folder)
        with launch.logbooks:
            yield launch


class Launch:
    """A command, from its words to its findings. `launched` makes one."""

    def __init__(self, hydra: Hydra, name: str, arguments: Sequence[str], folder: Folder) -> None:
        flags = _parse(words := compose.expand_overrides(arguments))
        flags.config_name = flags.config_name or name
        _describe_if_asked(hydra, flags)
        self._hydra, self._name, self._flags, self._arguments = hydra, name, flags, arguments
        self._compose = partial(hydra.compose_config, flags.config_name, flags.overrides)
        self.composed = self._compose(RunMode.MULTIRUN, validate_sweep_overrides=flags.multirun)
        """The whole config, with Hydra's own. The keys that are swept have their defaults."""
        self.composed.hydra.mode = RunMode.MULTIRUN if flags.multirun else self.composed.hydra.mode
        HydraConfig.instance().set_config(self.composed)
        self.is_sweep: bool = self.composed.hydra.mode == RunMode.MULTIRUN
        self._key = "hydra.sweep.dir" if self.is_sweep else "hydra.run.dir"
        self.folder = Path(folder or compose.named_folder(self.composed, self._key)).expanduser()
        self.logbooks, hydras = Logbooks(), list(self.composed.hydra.overrides.hydra)
        self.player = JobPlayer(self.logbooks, compose.implied_keys(arguments, words), hydras)

    def checked(self, model: type[Config]) -> Config:
        """Return the config of a single run, checked by `model`. Nothing is written."""
        compose.check_single_run(self.composed)
        with compose.plain_errors(self._name):
            single = self._compose(RunMode.RUN)  # This refuses lists of values to sweep.
        return validate(
            OmegaConf.masked_copy(single, [*map(str, single.keys() - {"hydra"})]), model
        )

    def run(self, show: Show = lambda shown: None) -> "Findings":
        """Play a single run, judge it, and log it."""
        compose.check_single_run(self.composed)
        return self.each_job(partial(self.player.play_alone, show=show))[0]

    def sweep(self, show: Show = lambda shown: None) -> "SweepFindings":
        """Play a sweep's jobs, then merge, judge and log them."""
        sweep = Sweep(self.composed, self.folder, self.logbooks)
        with sweep.attended():
            sweep.raise_failures(self.each_job(self.player.play_in_sweep))
        return sweep.conclude(self._arguments, show)

    def each_job(self, task: Callable[[DictConfig, Path], Result]) -> list[Result]:
        """Call `task` with each job's config and folder, wherever the launcher puts that job."""
        flags, job = self._flags, partial(_do_job, task, self.folder)
        # Hydra composes again, and a folder that is named for the time would then be another.
        words = [*flags.overrides, f"{self._key}=" + quoted(str(self.folder).replace("${", "\\${"))]
        with compose.plain_errors(self._name), Footprint(self.folder):
            if flags.experimental_rerun:
                results = [job(_get_rerun_conf(flags.experimental_rerun, flags.overrides))]
            elif self.is_sweep:
                sent = self._hydra.multirun(flags.config_name, job, [*words, "hydra.mode=MULTIRUN"])
                results = [each.return_value for batch in sent for each in batch]
            else:
                compose.check_single_run(self.composed)
                results = [self._hydra.run(flags.config_name, job, words).return_value]
        if error := next((each for each in results if isinstance(each, Exception)), None):
            raise error
        return results


@contextlib.contextmanager
def _root_logger_put_back() -> Iterator[None]:
    """Hydra sets it up for the whole process, to print what flags such as `--info` ask for."""
    handlers, level = logging.root.handlers[:], logging.root.level
    try:
        yield
    finally:
        logging.root.handlers = handlers
        logging.root.setLevel(level)


def _parse(arguments: Sequence[str]) -> Namespace:
    flags, unknown = get_args_parser().parse_known_intermixed_args(arguments)
    if unknown or (flags.resolve and not flags.cfg):
        raise InputError(
            f"Cannot use {' '.join(unknown) or '--resolve without --cfg'}. See --help."
        )
    return flags


def _describe_if_asked(hydra: Hydra, flags: Namespace) -> None:
    if flags.cfg:
        hydra.show_cfg(flags.config_name, flags.overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        hydra.show_info(flags.info, flags.config_name, flags.overrides)
    elif flags.shell_completion:
        hydra.shell_completion(flags.config_name, flags.overrides)
    elif flags.hydra_help:
        hydra.hydra_help(flags.config_name, get_args_parser(), flags)
    else:
        return
    raise OnlyDescribedError("A flag such as --cfg only prints, so nothing was played.")


def _do_job(task: Callable[[DictConfig, Path], Any], root: Path, composed: DictConfig) -> Any:
    """Return what `task` does, or its error. This may be in another process, or on another host."""
    runtime = HydraConfig.get().runtime
    # Paths are as typed, whatever `hydra.job.chdir` says.
    with contextlib.chdir(runtime.cwd), plug_ins(plug_in_folder()):
        folder = root / os.path.relpath(runtime.output_dir, root)
        try:
            return task(composed, folder)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(resume_hint(f"hydra.run.dir={folder}")) from None
        except Exception as error:  # Hydra would print the overrides, and one may hold a password.
            return error
