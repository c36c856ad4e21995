"""A sweep: play each job, wherever the launcher puts it, then merge them."""

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from provael.cli import hooks, job
from provael.compose import named_folder
from provael.config import RunConfig, Tracking, validate
from provael.errors import InputError, ProvaelError, resume_hint
from provael.play.sweep_folder import SweepSeat
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.sweep import Failure
from provael.report.write.provenance import without_credentials


@contextlib.contextmanager
def attending() -> Iterator[None]:
    """Surround a launch. If it was of a sweep, raise its jobs' failures, and tidy its folder."""
    try:
        yield
        if hooks.started:
            _raise_failures()
    except KeyboardInterrupt as interrupt:
        raise KeyboardInterrupt(_resume() if hooks.started else interrupt) from None
    except ProvaelError as error:
        if hooks.started and error.exit_code == InputError.exit_code:
            hooks.footprints[0].undo_sweep()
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
        return job.play(config, offered, alone=False, seat=SweepSeat(sweep, key, offered))
    except Exception as error:
        cause = str(error) if isinstance(error, ProvaelError) else traceback.format_exc()
        message = cause.partition(resume_hint(""))[0].strip().replace(".run.dir", ".sweep.dir")
        code = getattr(error, "exit_code", ProvaelError.exit_code)
        print(f"{name} failed: {message}", file=sys.stderr)
        failure = Failure(exit_code=code, message=message)
        files.write_text(_failure_file(sweep, key), files.to_json(failure.model_dump()))
        return code


def conclude(arguments: Sequence[str], started: datetime) -> int:
    """Merge the jobs, judge and show the result, and return the exit code."""
    from provael.cli.display import show_comparison, show_findings, show_paired
    from provael.comparison.sweep import compare_sweep
    from provael.report.sweep import COMPARISON, publish_sweep
    from provael.runner import check_something_judged
    from provael.tracking import log_sweep

    master, folder = hooks.started[0], _folder()
    acceptance = None if master.acceptance is None else load_acceptance(Path(master.acceptance))
    try:
        reports = publish_sweep(folder, acceptance, started, arguments)
    except InputError as error:
        raise InputError(f"Every job finished, but they make no one report. {error}") from error
    if len(reports) == 1:
        show_findings(reports[0].findings)
    else:
        show_comparison(reports)
    baseline = None if master.baseline is None else str(master.baseline)
    if compared := compare_sweep(folder, reports, baseline, master.margin):
        show_paired(compared)
    tracking = Tracking.model_validate(OmegaConf.to_container(master.tracking, resolve=True))
    book = job.logbooks.get(tracking)
    if book and (logged := log_sweep(tracking, reports, folder, book)):
        print(f"MLflow: {logged}")
    print(
        f"Report: {folder / (files.MARKDOWN if len(reports) == 1 and not compared else COMPARISON)}"
    )
    for report in reports:
        check_something_judged(report.findings, report.folder)
    return max(each.exit_code for each in filter(None, [compared, *(r.findings for r in reports)]))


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
        error = ProvaelError(
            f"{len(failures)} job(s) failed, so the sweep has no new report. The first: "
            f"{failures[0].message}\n{_resume()}"
        )
        error.exit_code = max(failure.exit_code for failure in failures)
        raise error


def _failure_file(sweep: Path, key: str) -> Path:
    return sweep / f"{key[:16]}.{files.FAILURE}"


def _folder() -> Path:
    return named_folder(hooks.started[0], "hydra.sweep.dir")


def _resume() -> str:
    return resume_hint(f"hydra.sweep.dir={_folder()}")
