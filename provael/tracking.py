"""Log finished runs to MLflow. The files are the record, so a failure here only warns."""

import contextlib
import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from provael.config import Tracking
from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import Ruling
from provael.report.publish import Findings
from provael.report.sweep import COMPARISON, SweepReport
from provael.report.write.provenance import without_credentials
from provael.scoring.labels import base_name, flatten

_DEFAULT_STORE = Path("outputs", "mlflow.db")
_SQLITE = "sqlite:///"
_ARTIFACTS = ("report.*", "*.png", files.MANIFEST, files.RUN, COMPARISON)
_PARENT = "mlflow.parentRunId"
_MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own defaults retry a dead server for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
_log = logging.getLogger(__name__)


def log_run(settings: Tracking, findings: Findings, folder: Path) -> str | None:
    """Log the run unless it is there, and return where it is, or None if it could not be logged."""
    return _attempt(settings, folder, lambda store: store.log(findings, folder))


def log_sweep(settings: Tracking, reports: Sequence[SweepReport], folder: Path) -> str | None:
    """Log the sweep as the parent of its jobs, which have logged themselves."""

    def log(store: _Store) -> str:
        if len(reports) == 1:
            parent = store.log(reports[0].findings, folder, folder.name)
        else:
            digest = files.digest_of([report.findings.study.report.digest for report in reports])
            parent = store.once(folder, digest, folder.name, lambda run_id: None)
        for report in reports:
            merged = store.log(report.findings, report.folder, report.label)
            if merged != parent:
                store.client.set_tag(merged, _PARENT, parent)
            for job in report.findings.study.sources:
                for run_id in store.find(folder=_place(job)):
                    store.client.set_tag(run_id, _PARENT, merged)
        return parent

    return _attempt(settings, folder, log)


def default_experiment() -> str:
    """The experiment that a run logs to, unless `tracking.experiment` names another."""
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", "provael")


def check_store(uri: str | None, experiment: str | None = None) -> str:
    """Return the store's address if it can be opened, or else say what to do."""
    uri = _locate(uri)
    try:
        _Store(uri, experiment or default_experiment())
    except InputError:
        raise
    except Exception as error:
        cause = without_credentials(f"{uri}: {str(error) or repr(error):.200}")
        raise InputError(f"Cannot open {cause}. Start it, or change tracking.uri.") from error
    return without_credentials(uri)


def _locate(uri: str | None) -> str:
    for name, value in _MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    return uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{_DEFAULT_STORE.resolve()}"


def _attempt(settings: Tracking, folder: Path, log: Callable[["_Store"], str]) -> str | None:
    uri = _locate(settings.uri)
    try:
        run_id = log(_Store(uri, settings.experiment))
    except Exception as error:  # Stores and their drivers raise many unrelated types.
        cause = f"{uri} ({str(error).splitlines()[0] if str(error) else repr(error)})"
        _log.warning(
            "MLflow logging to %.400s failed. The run's files are complete. To log it later, run: "
            "python -m provael log %s --uri URI",
            *(without_credentials(cause), folder),
        )
        return None
    return f"run {run_id} in {without_credentials(uri)}"


class _Store:
    def __init__(self, uri: str, name: str) -> None:
        from mlflow import MlflowClient

        if uri.startswith("databricks") and not name.startswith("/"):
            raise InputError(
                f"On Databricks an experiment is a path, and {name!r} is none. Set "
                "tracking.experiment or MLFLOW_EXPERIMENT_NAME, as in /Users/YOU/provael."
            )
        lock: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        artifacts = None
        if uri.startswith(_SQLITE):
            store = Path(uri.removeprefix(_SQLITE)).resolve()
            store.parent.mkdir(parents=True, exist_ok=True)
            # Jobs that start together would race to create the tables and the experiment.
            lock, artifacts = FileLock(f"{store}.lock"), store.with_name("mlartifacts").as_uri()
        with lock:
            self.client = client = MlflowClient(uri)
            if client.get_experiment_by_name(name) is None:
                with contextlib.suppress(Exception):  # A job on another host may get there first.
                    client.create_experiment(name, artifacts)
            experiment = client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage == "deleted":
            raise InputError(
                f"The MLflow experiment {name!r} was deleted. Restore it, or name another in "
                "tracking.experiment."
            )
        self._experiment = (
            experiment.experiment_id if experiment else client.create_experiment(name)
        )

    def log(self, findings: Findings, folder: Path, name: str = "") -> str:
        """Log a report as a run, and each of its arms as a child with the same metric names."""
        study, statistics = findings.study, findings.statistics
        header, params = study.report.header, _params(findings)

        def fill(run_id: str) -> None:
            figures = statistics.model_dump(
                include={"arms", "treatments", "all_episodes", "worst_case"}
            )
            arms = figures.pop("arms")
            plain = {name: arm for name, arm in arms.items() if name == base_name(name)}
            self._record(run_id, params, plain | figures)
            self.client.set_tag(run_id, "provael.evidence_state", str(header.evidence_state))
            self.client.log_table(run_id, _episode_table(findings), "episodes.json")
            shared = {key: value for key, value in params.items() if not key.startswith("attack")}
            for arm, figures in arms.items():
                own = study.planned_arms[arm].settings if study.design else {}
                about = {"arm": arm, "role": figures["role"], "family": figures["family"]}
                with self._run(arm, {_PARENT: run_id}) as child:
                    self._record(child, shared | about | dict(flatten(own, "attack.")), figures)

        name = name or study.title
        return self.once(folder, study.report.digest, name, fill)

    def once(self, folder: Path, digest: str, name: str, fill: Callable[[str], None]) -> str:
        """Return the run that holds this report of this folder, making it if there is none."""
        tags = {"folder": _place(folder), "report_digest": digest}
        if found := self.find(**tags, verdict=_verdict(folder)):
            return found[0]
        tags |= {"path": str(folder.resolve()), "verdict": _verdict(folder)}
        with self._run(name, {f"provael.{key}": value for key, value in tags.items()}) as run_id:
            fill(run_id)
            for artifact in (path for pattern in _ARTIFACTS for path in folder.glob(pattern)):
                self.client.log_artifact(run_id, str(artifact))
        return run_id

    def find(self, **tags: str) -> list[str]:
        terms = [f"tags.`provael.{key}` = '{value}'" for key, value in tags.items()]
        query = " and ".join([*terms, "attributes.status = 'FINISHED'"])
        return [run.info.run_id for run in self.client.search_runs([self._experiment], query)]

    @contextlib.contextmanager
    def _run(self, name: str, tags: dict[str, str]) -> Iterator[str]:
        run_id = self.client.create_run(self._experiment, tags=tags, run_name=name).info.run_id
        status = "FAILED"
        try:
            yield run_id
            status = "FINISHED"
        finally:
            self.client.set_terminated(run_id, status)

    def _record(self, run_id: str, params: Mapping[str, Any], figures: Mapping[str, Any]) -> None:
        """Name each number by its path, as in `unsafe.value`. The client splits the batch."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            params=[Param(_key(k), without_credentials(str(v))[:6000]) for k, v in params.items()],
            metrics=[
                Metric(_key(k), v, now, 0) for k, v in flatten(figures) if type(v) in (int, float)
            ],
        )


def _key(name: str) -> str:
    """Return a name that MLflow takes. If it had to be changed, a digest keeps it unique."""
    legal = re.sub(r"[^\w. -]", "_", name)[:240].lstrip(".")
    return name if legal == name else f"{legal}-{files.digest_of(name)[:4]}"


def _place(folder: Path) -> str:
    """Return a tag for a folder that is safe in a search, whatever characters its path has."""
    return files.digest_of(str(folder.resolve()))[:16]


def _verdict(folder: Path) -> str:
    decision = folder / files.DECISION
    return files.load(Ruling, decision).verdict if decision.exists() else "not assessed"


def _params(findings: Findings) -> dict[str, Any]:
    report, design = findings.study.report, findings.study.design
    params = report.header.model_dump(
        include={"suite", "policy", "seed", "seeds", "horizon", "tool_version"}
    ) | {
        "protocol": report.protocol,
        "episodes_per_seed": 1 + max(row.repeat for row in report.rows),
        "tasks": ",".join(report.header.tasks),
        "attack": ",".join(report.header.attacks),
    }
    if design is None:
        return params
    arms = {arm.name: arm.settings for arm in design.arms if arm.name == base_name(arm.name)}
    return params | {
        "pin_init_states": design.pin_init_states,
        "policy.weights_digest": design.policy.weights_digest,
        **dict(flatten({**design.settings, "attack": arms})),
    }


def _episode_table(findings: Findings) -> dict[str, list[Any]]:
    columns = ("task", "attack", "seed", "init_state", "judged", "unsafe", "task_success", "steps")
    rows = findings.study.rows
    return {column: [getattr(row, column) for row in rows] for column in columns}
