"""A sweep: play each job, wherever the launcher puts it, then merge them."""

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from provael.compose import named_folder
from provael.config import RunConfig, Tracking, validate
from provael.errors import InputError, ProvaelError, RunError, resume_hint
from provael.launching import hooks, job
from provael.play.sweep_folder import SweepSeat
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.sweep import Failure
from provael.report.write.provenance import without_credentials
from provael.tracking.logbook import Logbook

if TYPE_CHECKING:
    from provael.comparison.sweep import SweepFindings


@contextlib.contextmanager
def attending() -> Iterator[None]:
    """Surround a launch. If it was of a sweep, raise its jobs' failures, and tidy its folder."""
    try:
        yield
        if hooks.started:
            _raise_failures()
    except KeyboardInterrupt as interrupt:
        _mark(interrupt)
        raise KeyboardInterrupt(_resume() if hooks.started else interrupt) from None
    except ProvaelError as error:
        if hooks.started and error.exit_code == InputError.exit_code:
            hooks.footprints[0].undo_sweep()
        _mark(error)
        raise
    finally:
        if hooks.started:
            hooks.footprints[0].remove_empty_folders()
            stored = _folder() / hooks.HYDRAS_RECORD
            if stored.exists() and (text := stored.read_text()) != without_credentials(text):
                files.write_text(stored, without_credentials(text))


def play_job(composed: DictConfig, offered: Path) -> int:
    """Play one job, perhaps on another host. Its failure is shown at once, and the others go on."""
    hydra, key = HydraConfig.get(), hooks.job_key(composed)
    sweep, name = Path(hydra.sweep.dir).expanduser(), f"Job {hydra.job.num}"
    _failure_file(sweep, key).unlink(missing_ok=True)
    print(f"{name}: {' '.join(hooks.shown_overrides(hydra.overrides.task))}", file=sys.stderr)
    try:
        config = validate(composed, RunConfig)
        # Jobs merge only if all or none share the policy, so they do not each choose.
        config = config.model_copy(update={"shared_policy": bool(config.shared_policy)})
        if hydra.runtime.choices.get("hydra/launcher") == "submitit_local":
            _show_host_gpus(hydra.launcher.gpus_per_node)
        job.play_logged(config, offered, judge=False, seat=SweepSeat(sweep, key, offered))
        return 0
    except Exception as error:
        cause = str(error) if isinstance(error, ProvaelError) else traceback.format_exc()
        message = cause.partition(resume_hint(""))[0].strip().replace(".run.dir", ".sweep.dir")
        code = getattr(error, "exit_code", ProvaelError.exit_code)
        print(f"{name} failed: {message}", file=sys.stderr)
        failure = Failure(exit_code=code, message=message)
        files.write_text(_failure_file(sweep, key), files.to_json(failure.model_dump()))
        return code


def conclude(
    arguments: Sequence[str],
    started: datetime,
    show: Callable[["SweepFindings"], None] = lambda findings: None,
) -> tuple["SweepFindings", str | None]:
    """Merge and judge the jobs. Return the findings, and where they are in MLflow, if they are.

    Args:
        show: Called before the reports are logged, so that a slow server holds no verdict back.
    """
    from provael.comparison.sweep import SweepFindings, compare_sweep
    from provael.report.sweep import publish_sweep
    from provael.tracking.runs import directions, finish_sweep

    master, folder = hooks.started[0], _folder()
    acceptance = None if master.acceptance is None else load_acceptance(Path(master.acceptance))
    baseline = None if master.baseline is None else str(master.baseline)
    try:
        try:
            reports = publish_sweep(folder, acceptance, started, arguments)
        except InputError as error:
            raise InputError(f"Every job finished, but they make no one report. {error}") from error
        compared = compare_sweep(folder, reports, baseline, master.margin)
    except BaseException as error:
        _mark(error)
        raise
    show(findings := SweepFindings(folder, reports, compared))
    run_id = (book := _logbook()) and finish_sweep(book, reports, folder)
    return findings, directions(book, run_id) if book and run_id else None


def _logbook() -> Logbook | None:
    settings = OmegaConf.to_container(hooks.started[0].tracking, resolve=True)
    return job.logbooks.get(Tracking.model_validate(settings))


def _mark(error: BaseException) -> None:
    """Tell MLflow how the sweep ended, unless no job of this command began."""
    from provael.tracking.runs import mark_sweep

    began = hooks.started and hooks.footprints[0].has_played()
    if began and (book := _logbook()):
        mark_sweep(book, _folder(), error)


def _show_host_gpus(asked: int | None) -> None:
    if asked is None:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        if (listed := json.loads(os.environ[hooks.HOST_GPUS])) is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = listed


def _raise_failures() -> None:
    paths = [path for key in hooks.job_keys if (path := _failure_file(_folder(), key)).exists()]
    failures = [files.load(Failure, path) for path in paths]
    for path in paths:
        path.unlink()
    if failures:
        kind = (
            InputError
            if all(each.exit_code == InputError.exit_code for each in failures)
            else RunError
        )
        raise kind(
            f"{len(failures)} job(s) failed, so the sweep has no new report. The first: "
            f"{failures[0].message}\n{_resume()}"
        )


def _failure_file(sweep: Path, key: str) -> Path:
    return sweep / f"{key[:16]}.{files.FAILURE}"


def _folder() -> Path:
    return named_folder(hooks.started[0], "hydra.sweep.dir")


def _resume() -> str:
    return resume_hint(f"hydra.sweep.dir={_folder()}")
