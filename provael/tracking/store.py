"""All that talks to MLflow. It runs in a process of its own, and takes only plain values."""

import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from provael.errors import InputError

SQLITE = "sqlite:///"
ERROR = "provael.error"
_PARENT = "mlflow.parentRunId"
_KIND = "mlflow.experimentKind"
_TABLE = "episodes.json"

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


@dataclass(frozen=True)
class Entry:
    """All that one MLflow run is to hold."""

    name: str
    known_by: dict[str, str]
    """The tags that tell it from every other run, or for a child, from its siblings."""
    status: Status = "FINISHED"
    started: float | None = None
    ended: float | None = None
    """Both in seconds since 1970. None is now."""
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    step: int = 0
    """How many episodes the metrics are of."""
    episodes: Sequence[dict[str, Any]] = ()
    artifacts: Sequence[Path] = ()
    children: Sequence["Entry"] = ()
    parent: "Entry | None" = None
    lock: Path | None = None
    """A file to lock while looking for it, if several jobs may do that at once."""


@dataclass
class _Run:
    """What the store is known to hold of a run."""

    id: str
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)


class Store:
    """One experiment of an MLflow store. It is made if it is not there."""

    def __init__(self, uri: str, name: str) -> None:
        from mlflow import MlflowClient

        if uri.startswith("databricks") and not name.startswith("/"):
            raise InputError(
                f"On Databricks an experiment is a path, and {name!r} is none. Set "
                "tracking.experiment or MLFLOW_EXPERIMENT_NAME, as in /Users/YOU/provael."
            )
        lock: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        artifacts = None
        if uri.startswith(SQLITE):
            store = Path(uri.removeprefix(SQLITE)).resolve()
            store.parent.mkdir(parents=True, exist_ok=True)
            # Jobs that start together would race to create the tables and the experiment.
            lock, artifacts = FileLock(f"{store}.lock"), store.with_name("mlartifacts").as_uri()
        with lock:
            self._client = client = MlflowClient(uri)
            if client.get_experiment_by_name(name) is None:
                with contextlib.suppress(Exception):  # A job on another host may get there first.
                    client.create_experiment(name, artifacts)
            experiment = client.get_experiment_by_name(name)
            experiment = experiment or client.get_experiment(client.create_experiment(name))
            if experiment.lifecycle_stage == "deleted":
                raise InputError(
                    f"The MLflow experiment {name!r} was deleted. Restore it, or name another in "
                    "tracking.experiment."
                )
            self._experiment: str = experiment.experiment_id
            if _KIND not in experiment.tags:  # Without this, its page opens on traces.
                with contextlib.suppress(Exception):  # A shared experiment may be someone else's.
                    client.set_experiment_tag(self._experiment, _KIND, "custom_model_development")
        self._runs: dict[str, _Run] = {}

    def experiment_id(self) -> str:
        return self._experiment

    def find(self, tags: dict[str, str]) -> list[str]:
        """Return the ids of the finished runs that have these tags."""
        return [run.info.run_id for run in self._search(tags) if run.info.status == "FINISHED"]

    def put(self, entry: Entry, parent: str | None = None) -> str:
        """Make the run and its children, or bring them up to date, and return its id.

        A finished run keeps its status and its times, so repeating a command cannot reopen it.
        """
        from mlflow.entities import Metric, Param, RunTag

        run = self._find_or_make(entry, parent)
        if run.status == "FINISHED" and entry.status != "FINISHED":
            return run.id
        tags = entry.tags | {"mlflow.runName": entry.name}
        tags |= {_PARENT: self.put(entry.parent)} if entry.parent else {}
        # MLflow lets no parameter change, but a resume may name other workers or criteria.
        tags |= {f"latest.{k}": v for k, v in entry.params.items() if run.params.get(k, v) != v}
        for stale in [k for k in run.tags.keys() - tags if k == ERROR or k.startswith("latest.")]:
            self._client.delete_tag(run.id, stale)
            del run.tags[stale]
        if entry.episodes:
            tags["mlflow.loggedArtifacts"] = json.dumps([{"path": _TABLE, "type": "table"}])
        new_tags = [RunTag(key, value) for key, value in tags.items() if run.tags.get(key) != value]
        params = [Param(key, value) for key, value in entry.params.items() if key not in run.params]
        figures = entry.metrics.items() if entry.metrics != run.metrics else ()
        metrics = [Metric(key, value, _stamp(None), entry.step) for key, value in figures]
        if new_tags or params or metrics:  # The client splits a batch that is too large.
            self._client.log_batch(run.id, metrics, params, new_tags)
        run.params = entry.params | run.params
        run.tags, run.metrics = run.tags | tags, entry.metrics
        if entry.episodes:  # `log_table` would append, and so repeat the episodes of a resume.
            rows = [list(episode.values()) for episode in entry.episodes]
            table = json.dumps({"columns": list(entry.episodes[0]), "data": rows})
            self._client.log_text(run.id, table, _TABLE)
        for child in entry.children:
            self.put(child, run.id)
        for artifact in entry.artifacts:
            self._client.log_artifact(run.id, str(artifact))
        self._set_status(run, entry.status, entry.ended)
        return run.id

    def adopt(self, parent: str, children: Sequence[str]) -> None:
        """Nest some runs under another."""
        for child in children:
            self._client.set_tag(child, _PARENT, parent)

    def abandon(self) -> None:
        """Mark each run that is still open as killed."""
        for run in self._runs.values():
            if run.status == "RUNNING":
                self._set_status(run, "KILLED", None)

    def _find_or_make(self, entry: Entry, parent: str | None) -> _Run:
        known_by = entry.known_by | ({_PARENT: parent} if parent else {})
        if (key := json.dumps(known_by, sort_keys=True)) not in self._runs:
            with FileLock(entry.lock) if entry.lock else contextlib.nullcontext():
                run = next(iter(self._search(known_by)), None) or self._client.create_run(
                    self._experiment, _stamp(entry.started), known_by | entry.tags, entry.name
                )
            self._runs[key] = _Run(
                run.info.run_id, run.info.status, dict(run.data.params), dict(run.data.tags)
            )
        return self._runs[key]

    def _search(self, tags: dict[str, str]) -> list[Any]:
        query = " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        return list(self._client.search_runs([self._experiment], query))

    def _set_status(self, run: _Run, status: Status, ended: float | None) -> None:
        if run.status in (status, "FINISHED"):
            return
        if status == "RUNNING":
            self._client.update_run(run.id, status)
        else:
            self._client.set_terminated(run.id, status, _stamp(ended))
        run.status = status


def _stamp(seconds: float | None) -> int:
    return round(1000 * (time.time() if seconds is None else seconds))
