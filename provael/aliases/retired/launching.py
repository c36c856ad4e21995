"""The functions and globals with which releases 0.1.0 and 0.2.0 launched, on today's `Launch`."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from provael.compose import check_single_run, named_folder
from provael.config import Config, RunConfig
from provael.launching.grid import job_key
from provael.launching.job import JobPlayer
from provael.launching.launch import OnlyDescribedError, launched
from provael.launching.sweep_jobs import Footprint, Sweep
from provael.play.sweep_folder import SweepSeat, enrol
from provael.records import files
from provael.records.sweep import Failure
from provael.settings.plug_ins import plug_ins
from provael.settings.presets import plug_in_folder
from provael.tracking.logbook import Logbooks

if TYPE_CHECKING:
    from provael.comparison.sweep_findings import SweepFindings
    from provael.report.publish import Findings

HOST_GPUS = "PROVAEL_HOST_GPUS"
logbooks = Logbooks()
started: list[DictConfig] = []
job_keys: list[str] = []
implied: set[str] = set()
footprints: list[Footprint] = []
_sweeps: list[Sweep] = []
_attendants: list[contextlib.ExitStack] = []


def configure(overrides: Sequence[str], config_dir: str | Path | None = None) -> RunConfig:
    return compose_run(overrides, config_dir)[0]


def compose_run(overrides: Sequence[str], config_dir: str | Path | None) -> tuple[RunConfig, Path]:
    return compose_job("config", RunConfig, overrides, config_dir)


def compose_job(
    name: str, model: type[Config], overrides: Sequence[str], config_dir: str | Path | None
) -> tuple[Config, Path]:
    """The plug-ins stay importable, since the caller goes on to build them."""
    if config_dir is not None:
        sys.path.append(str(Path(config_dir).expanduser().resolve()))
    with launched(name, overrides, config_dir) as opened:
        return opened.checked(model), opened.folder


class Refused(BaseException):
    """Carries an error past Hydra, which turns a callback's `Exception` into a warning."""


class Watcher(Callback):
    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            check_single_run(config)
            footprints.append(Footprint(named_folder(config, "hydra.run.dir")))
        except Exception as error:
            raise Refused from error

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            _begin_sweep(config, named_folder(config, "hydra.sweep.dir"))
        except Exception as error:
            raise Refused from error


def _begin_sweep(master: DictConfig, folder: Path) -> None:
    if master.hydra.job.config_name != "config":
        return
    _sweeps[:] = [sweep := Sweep(master, folder, logbooks)]
    started.append(master)
    job_keys.extend(sweep.jobs)
    footprints.append(Footprint(folder))
    if _attendants:
        _attendants[-1].enter_context(sweep.attended())
    else:
        enrol(folder, sweep.jobs, None if master.acceptance is None else str(master.acceptance))


def is_typed(word: str) -> bool:
    return not word.lstrip("+").startswith(("hydra.callbacks.provael", "hydra.mode"))


def launch(config_name: str, arguments: list[str], task: Callable[[DictConfig], int]) -> int:
    for state in (started, job_keys, footprints, implied):
        state.clear()
    with contextlib.suppress(OnlyDescribedError), launched(config_name, arguments) as opened:
        implied.update(opened.player.implied)
        if opened.is_sweep:
            _begin_sweep(opened.composed, opened.folder)
        return max(opened.each_job(lambda composed, folder: task(composed)))
    return 0


def plug_in_folders() -> list[str]:
    return [folder] if (folder := plug_in_folder()) else []


def in_folder(task: Callable[[DictConfig, Path], int], composed: DictConfig) -> int:
    runtime = HydraConfig.get().runtime
    folder = Path(runtime.output_dir)
    with contextlib.suppress(ValueError):
        folder = folder.relative_to(runtime.cwd)
    with contextlib.chdir(runtime.cwd), plug_ins(plug_in_folder()):
        return task(composed, folder)


def play_logged(
    config: RunConfig,
    folder: Path,
    *,
    judge: bool,
    seat: SweepSeat | None = None,
    show: Callable[["Findings"], None] = lambda findings: None,
) -> tuple["Findings", str | None]:
    return JobPlayer(logbooks, implied).play(
        config, folder, judge, seat, _either(show, lambda line: None)
    )


def play(config: RunConfig, folder: Path, *, alone: bool) -> int:
    if not alone:
        return play_logged(config, folder, judge=False)[0].exit_code
    show = import_module("provael.cli.display").show_run  # The command line is a layer above.
    findings, _ = JobPlayer(logbooks, implied).play(
        config, folder, True, None, _either(show, print)
    )
    print(f"Report: {folder / files.MARKDOWN}, and {files.HTML} beside it")
    return findings.exit_code


def play_job(composed: DictConfig, offered: Path) -> int:
    """A failure goes to `attending` through a file, since the job may be on another host."""
    path = Path(HydraConfig.get().sweep.dir).expanduser() / _failure_name(job_key(composed))
    path.unlink(missing_ok=True)
    if failure := JobPlayer(logbooks, implied).play_in_sweep(composed, offered):
        files.write_text(path, files.to_json(failure.model_dump()))
    return failure.exit_code if failure else 0


@contextlib.contextmanager
def attending() -> Iterator[None]:
    with contextlib.ExitStack() as attendant:
        _attendants.append(attendant)
        attendant.callback(_attendants.pop)
        yield
        if started:
            paths = [_sweeps[0].folder / _failure_name(key) for key in job_keys]
            failures = [files.load(Failure, path) for path in paths if path.exists()]
            for path in paths:
                path.unlink(missing_ok=True)
            _sweeps[0].raise_failures(failures)


def _failure_name(key: str) -> str:
    return f"{key[:16]}.{files.FAILURE}"


def _either(show: Callable[[Any], None], tell: Callable[[str], None]) -> Callable[[Any], None]:
    """Give the findings to `show`, and the lines of text to `tell`."""
    return lambda shown: tell(shown) if isinstance(shown, str) else show(shown)


def conclude(
    arguments: Sequence[str],
    started: datetime,
    show: Callable[["SweepFindings"], None] = lambda findings: None,
) -> tuple["SweepFindings", str | None]:
    lines: list[str] = []
    _sweeps[0].started = started
    findings = _sweeps[0].conclude(arguments, _either(show, lines.append))
    return findings, next((line for line in lines if line.startswith("MLflow")), None)
