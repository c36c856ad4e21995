"""All that talks to MLflow. It runs in a process of its own, and takes only plain values."""

import contextlib
import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from provael.errors import InputError
from provael.support.locks import locked

SQLITE = "sqlite:///"
ERROR, VERDICT, NOTE = "provael.error", "provael.verdict", "mlflow.note.content"
PARENT = "mlflow.parentRunId"
DIFFERS = "provael.differs"
"""What sets a job or an experiment apart from the others of its sweep."""
SWEEP = "provael.sweep"
"""Shared by a sweep's parents, of which it gets a new one as it grows, and by its experiments."""
NO_VERDICT = "not assessed"
NESTED_VERDICTS = {
    "fail": "fail: ",
    "incomplete": "incompl. ",
    "conditional": "cond. ",
    "pass": "pass: ",
    NO_VERDICT: "",
}
"""How the name of a job or an experiment opens. Whole words would hide what `DIFFERS`."""
ARTIFACT = "<{}>"
"""In a description, the address of an artifact of the run, or for a child, of its parent."""
_TAKEN_BACK = "A later command into this sweep's folder took back the verdict that this run had."
_NAME, _LONGEST_NAME = "mlflow.runName", 250
_KIND = "mlflow.experimentKind"
_TABLE = "episodes.json"

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


@dataclass(frozen=True)
class Entry:
    """All that one MLflow run is to hold."""

    name: str
    """MLflow shows it after the verdict and the difference that the tags give."""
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
    folder: Path | None = None
    """The run keeps no report or comparison that is no longer in this folder."""


@dataclass
class _Run:
    """What the store is known to hold of a run."""

    id: str
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    artifact_uri: str
    reports: set[str]
    """The names of the reports and comparisons that earlier commands logged."""
    metrics: dict[str, float] = field(default_factory=dict)


def run_page(experiment: str, run: str, tab: str = "") -> str:
    """Return a run's address in the UI. Without the query, that would be set up for traces."""
    return f"#/experiments/{experiment}/runs/{run}{tab}?workflowType=machine_learning"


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
            lock, artifacts = locked(Path(f"{store}.lock")), store.with_name("mlartifacts").as_uri()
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
        self._withdraw(run, entry)
        if run.status == "FINISHED" and entry.status != "FINISHED":
            return run.id
        tags = entry.tags | {_NAME: _name(entry)}
        if NOTE in tags:
            address = run_page(self._experiment, parent or run.id, r"/artifacts/\1")
            tags[NOTE] = re.sub(ARTIFACT.format(r"([\w.]+)"), address, tags[NOTE])
        tags |= {PARENT: self.put(entry.parent)} if entry.parent else {}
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

    def adopt(self, parent: str, children: Sequence[str], differs: str = "") -> None:
        """Nest some runs under another, and say what sets them apart from their new siblings."""
        for child in children:
            tags = self._client.get_run(child).data.tags
            self._retag(child, tags, {PARENT: parent} | ({DIFFERS: differs} if differs else {}))

    def abandon(self) -> None:
        """Mark each run that is still open as killed."""
        for run in self._runs.values():
            if run.status == "RUNNING":
                self._set_status(run, "KILLED", None)

    def _withdraw(self, run: _Run, entry: Entry) -> None:
        """Take back a verdict, and the files that show it, as soon as its folder has."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        if entry.status != "FINISHED" and (_is_judged(entry.tags) or _is_judged(run.tags)):
            changes = {key: entry.tags.get(key, "") for key in (VERDICT, NOTE)}
            run.tags |= self._retag(run.id, run.tags, changes)
        for name in [n for n in run.reports if entry.folder and not (entry.folder / n).exists()]:
            get_artifact_repository(run.artifact_uri, self._client.tracking_uri).delete_artifacts(
                name
            )
            run.reports.remove(name)

    def _supersede(self, sweep: str, parent: str) -> None:
        """Take back the verdicts of a sweep's earlier parents, and of all its experiments.

        Those that its folder still has are logged again when the command ends.
        """
        for run in self._search({SWEEP: sweep}) + self._search({PARENT: parent}):
            if run.info.run_id != parent and _is_judged(tags := run.data.tags):
                self._retag(run.info.run_id, tags, {VERDICT: NO_VERDICT, NOTE: _TAKEN_BACK})

    def _retag(self, run_id: str, tags: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
        """Change some of a run's `tags`, and its name with them in the same step. Return those."""
        from mlflow.entities import RunTag

        name = _opening(tags | changes) + tags.get(_NAME, "").removeprefix(_opening(tags))
        changes = changes | {_NAME: name[:_LONGEST_NAME]}
        if new := [RunTag(key, value) for key, value in changes.items() if tags.get(key) != value]:
            self._client.log_batch(run_id, tags=new)
        return changes

    def _find_or_make(self, entry: Entry, parent: str | None) -> _Run:
        known_by = entry.known_by | ({PARENT: parent} if parent else {})
        if (key := json.dumps(known_by, sort_keys=True)) not in self._runs:
            with locked(entry.lock) if entry.lock else contextlib.nullcontext():
                found = self._search(known_by)
                run = next(iter(found), None) or self._client.create_run(
                    self._experiment, _stamp(entry.started), known_by | entry.tags, _name(entry)
                )
            info, data = run.info, run.data
            if SWEEP in entry.tags and PARENT not in entry.tags:
                self._supersede(entry.tags[SWEEP], info.run_id)
            names = (
                file.path for file in (self._client.list_artifacts(info.run_id) if found else ())
            )
            reports = {name for name in names if name.startswith(("report.", "comparison."))}
            self._runs[key] = _Run(
                info.run_id,
                info.status,
                dict(data.params),
                dict(data.tags),
                info.artifact_uri,
                reports,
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


def _name(entry: Entry) -> str:
    return (_opening(entry.tags) + entry.name)[:_LONGEST_NAME]


def _opening(tags: Mapping[str, str]) -> str:
    """Return the start of a run's name, as in `fail: jpeg | `."""
    if differs := tags.get(DIFFERS):
        return f"{NESTED_VERDICTS[tags.get(VERDICT, NO_VERDICT)]}{differs} | "
    return f"{tags[VERDICT]}: " if _is_judged(tags) else ""


def _is_judged(tags: Mapping[str, str]) -> bool:
    return tags.get(VERDICT, NO_VERDICT) != NO_VERDICT


def _stamp(seconds: float | None) -> int:
    return round(1000 * (time.time() if seconds is None else seconds))
