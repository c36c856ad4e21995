"""Log a finished run to MLflow. The files are the record, so a failure here only warns."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from provael.config import Tracking
from provael.records import files
from provael.records.run import RunRecord
from provael.records.statistics import Statistics
from provael.report.provenance import without_credentials
from provael.report.publish import Findings

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DEFAULT_STORE = Path("outputs", "mlflow.db")
_SQLITE = "sqlite:///"
_ARTIFACTS = (files.REPORT, files.MARKDOWN, files.MANIFEST, files.DECISION, files.RUN)
_MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own defaults retry a dead server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
_log = logging.getLogger(__name__)


def log_run(settings: Tracking, findings: Findings, folder: Path) -> str | None:
    """Log the run, and return where it went, or None if it could not be logged."""
    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI")
    uri = uri or f"{_SQLITE}{_DEFAULT_STORE.resolve()}"
    for name, value in _MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    try:
        client, experiment = _connect(uri, settings.experiment)
        run_id = _log_to(client, experiment, findings, folder)
    except Exception as error:  # Stores and their drivers raise many unrelated types.
        cause = f"{uri} ({str(error).splitlines()[0] if str(error) else repr(error)})"
        _log.warning(
            "MLflow logging to %.400s failed. The run's files are complete. To log it later, "
            "repeat the command with hydra.run.dir=%s",
            *(without_credentials(cause), folder),
        )
        return None
    return f"run {run_id} in {without_credentials(uri)}"


def _connect(uri: str, name: str) -> tuple["MlflowClient", str]:
    from mlflow import MlflowClient

    lock: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
    artifacts = None
    if uri.startswith(_SQLITE):
        store = Path(uri.removeprefix(_SQLITE)).resolve()
        store.parent.mkdir(parents=True, exist_ok=True)
        # Jobs that start together would race to create the tables and the experiment.
        lock, artifacts = FileLock(f"{store}.lock"), store.with_name("mlartifacts").as_uri()
    with lock:
        client = MlflowClient(uri)
        if experiment := client.get_experiment_by_name(name):
            return client, experiment.experiment_id
        return client, client.create_experiment(name, artifacts)


def _log_to(client: "MlflowClient", experiment: str, findings: Findings, folder: Path) -> str:
    from mlflow.entities import Metric, Param

    report, statistics = findings.study.report, findings.statistics
    tags = {
        "provael.folder": str(folder.resolve()),
        "provael.report_digest": statistics.report_digest,
        "provael.evidence_state": str(report.evidence_state),
        "provael.verdict": findings.ruling.verdict if findings.ruling else "not assessed",
    }
    name = f"{report.policy} on {report.suite}"
    run_id: str = client.create_run(experiment, tags=tags, run_name=name).info.run_id
    status, now = "FAILED", int(time.time() * 1000)
    try:
        client.log_batch(  # The client splits this to fit the server's limits.
            run_id,
            params=[Param(key, value) for key, value in _params(findings.study.runs[0]).items()],
            metrics=[Metric(key, value, now, 0) for key, value in _metrics(statistics).items()],
        )
        client.log_table(run_id, _episode_table(findings), "episodes.json")
        for artifact in _ARTIFACTS:
            if (folder / artifact).exists():
                client.log_artifact(run_id, str(folder / artifact))
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
    return run_id


def _params(run: RunRecord) -> dict[str, str]:
    scalars = {"protocol", "seed", "seeds", "episodes_per_seed", "horizon", "pin_init_states"}
    params = run.model_dump(include=scalars | {"tool_version"}) | {
        "suite": run.suite.name,
        "policy": run.policy.name,
        "tasks": ",".join(run.tasks),
        "attack": ",".join(arm.name for arm in run.arms),
        "policy.weights_digest": run.policy.weights_digest,
    }
    nested = {**run.settings, "attack": {arm.name: arm.settings for arm in run.arms}}
    params |= dict(_flatten(nested))
    return {key: without_credentials(str(value))[:6000] for key, value in params.items()}


def _metrics(statistics: Statistics) -> dict[str, float]:
    """Name each number by its path, as in `patch_hijack.unsafe.value`."""
    tree = statistics.model_dump(include={"arms", "treatments", "all_episodes"})
    leaves = _flatten(tree.pop("arms") | tree)
    return {key: value for key, value in leaves if isinstance(value, int | float)}


def _episode_table(findings: Findings) -> dict[str, list[Any]]:
    columns = ("task", "attack", "seed", "init_state", "judged", "unsafe", "task_success", "steps")
    results = findings.study.report.results
    return {column: [getattr(result, column) for result in results] for column in columns}


def _flatten(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
