"""`provael -m [overrides]`: play each job, wherever the launcher puts it, then merge them."""

import sys
import traceback
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from provael.cli import job, launch, sweep_start
from provael.compose import plain_errors
from provael.config import RunConfig, Tracking, validate
from provael.errors import InputError, ProvaelError, resume_hint
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.sweep import Failure, SweepRecord
from provael.report.write.provenance import without_credentials


def main(arguments: list[str]) -> int:
    started = datetime.now(UTC)
    watch = f"+hydra.callbacks.provael._target_={sweep_start.__name__}.Watcher"
    at = next((i for i, word in enumerate(arguments) if "=" in word and word[0] != "-"), 0)
    sweep_start.started.clear()
    try:
        launch.launch("config", [*arguments[:at], watch, *arguments[at:]], _job)
    except sweep_start.Refused as refusal:
        with plain_errors("config"):
            raise refusal.__cause__ or refusal from None
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_resume() if sweep_start.started else "") from None
    finally:
        if (
            sweep_start.started
            and (stored := Path(sweep_start.started[0].hydra.sweep.dir, "multirun.yaml")).exists()
        ):
            files.write_text(stored, without_credentials(stored.read_text()))
    if not sweep_start.started:  # As with --cfg, which only prints.
        return 0
    master = sweep_start.started[0]
    folder = Path(master.hydra.sweep.dir)
    if failures := [
        files.load(Failure, path) for path in sorted(folder.glob(f"*/{files.FAILURE}"))
    ]:
        error = ProvaelError(
            f"{len(failures)} job(s) failed, so the sweep has no merged report. The first: "
            f"{failures[0].message}\n{_resume()}"
        )
        error.exit_code = max(failure.exit_code for failure in failures)
        raise error
    return _conclude(master, folder, started)


def _job(composed: DictConfig) -> int:
    return launch.in_folder(partial(_guarded, HydraConfig.get().overrides.task), composed)


def _guarded(overrides: list[str], composed: DictConfig, folder: Path) -> int:
    """Play one job. Its failure is shown at once, and the others go on."""
    (folder / files.FAILURE).unlink(missing_ok=True)
    print(f"Job {folder.name}: {' '.join(_varied(overrides))}", file=sys.stderr)
    try:
        config = validate(composed, RunConfig)
        sweep = files.load(SweepRecord, Path(HydraConfig.get().sweep.dir, files.SWEEP))
        if config.acceptance != sweep.acceptance:
            raise InputError("acceptance judges the whole sweep, so it cannot vary between jobs.")
        return job.play(config, folder, alone=False)
    except Exception as error:
        cause = str(error) if isinstance(error, ProvaelError) else traceback.format_exc()
        message = cause.partition(resume_hint(""))[0].strip()
        code = getattr(error, "exit_code", ProvaelError.exit_code)
        print(f"Job {folder.name} failed: {message}", file=sys.stderr)
        failure = Failure(exit_code=code, message=message)
        files.write_text(folder / files.FAILURE, files.to_json(failure.model_dump()))
        return code


def _varied(overrides: list[str]) -> list[str]:
    """Return the overrides to show of a job. A tracking address may hold a password."""
    return [word for word in overrides if not word.startswith(("tracking.", "workers="))]


def _resume() -> str:
    return resume_hint(f"hydra.sweep.dir={sweep_start.started[0].hydra.sweep.dir}")


def _conclude(master: DictConfig, folder: Path, started: datetime) -> int:
    from provael.cli.display import show_comparison, show_findings
    from provael.report.sweep import COMPARISON, publish_sweep
    from provael.tracking import log_sweep

    acceptance = load_acceptance(Path(master.acceptance)) if master.acceptance else None
    try:
        reports = publish_sweep(folder, acceptance, started)
    except InputError as error:
        raise InputError(f"Every job finished, but they make no one report. {error}") from error
    tracking = Tracking.model_validate(OmegaConf.to_container(master.tracking, resolve=True))
    logged = log_sweep(tracking, reports, folder) if tracking.enabled else None
    if len(reports) == 1:
        show_findings(reports[0].findings)
    else:
        show_comparison(reports)
    if logged:
        print(f"MLflow: {logged}")
    print(f"Report: {folder / (files.MARKDOWN if len(reports) == 1 else COMPARISON)}")
    return max(report.findings.exit_code for report in reports)
