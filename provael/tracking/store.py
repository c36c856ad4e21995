"""All that talks to MLflow. It runs in a process of its own, and takes only plain values."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from provael.errors import InputError

SQLITE = "sqlite:///"
PARENT = "mlflow.parentRunId"


@dataclass(frozen=True)
class Entry:
    """All that one MLflow run holds."""

    name: str
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    episodes: dict[str, list[Any]] | None = None
    """A table, by column."""
    artifacts: Sequence[Path] = ()
    children: Sequence["Entry"] = ()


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
        if experiment and experiment.lifecycle_stage == "deleted":
            raise InputError(
                f"The MLflow experiment {name!r} was deleted. Restore it, or name another in "
                "tracking.experiment."
            )
        self._experiment = (
            experiment.experiment_id if experiment else client.create_experiment(name)
        )

    def find(self, tags: dict[str, str]) -> list[str]:
        """Return the ids of the finished runs that have these tags."""
        terms = [f"tags.`{key}` = '{value}'" for key, value in tags.items()]
        query = " and ".join([*terms, "attributes.status = 'FINISHED'"])
        return [run.info.run_id for run in self._client.search_runs([self._experiment], query)]

    def add(self, entry: Entry, parent: str | None = None) -> str:
        """Make a run and its children, and return its id."""
        from mlflow.entities import Metric, Param

        client, now = self._client, int(time.time() * 1000)
        with self._run(entry.name, entry.tags | ({PARENT: parent} if parent else {})) as run_id:
            client.log_batch(  # The client splits a batch that is too large.
                run_id,
                params=[Param(key, value) for key, value in entry.params.items()],
                metrics=[Metric(key, value, now, 0) for key, value in entry.metrics.items()],
            )
            if entry.episodes:
                client.log_table(run_id, entry.episodes, "episodes.json")
            for child in entry.children:
                self.add(child, run_id)
            for artifact in entry.artifacts:
                client.log_artifact(run_id, str(artifact))
        return run_id

    def adopt(self, parent: str, children: Sequence[str]) -> None:
        """Nest some runs under another."""
        for child in children:
            self._client.set_tag(child, PARENT, parent)

    @contextlib.contextmanager
    def _run(self, name: str, tags: dict[str, str]) -> Iterator[str]:
        run_id = self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id
        status = "FAILED"
        try:
            yield run_id
            status = "FINISHED"
        finally:
            self._client.set_terminated(run_id, status)
