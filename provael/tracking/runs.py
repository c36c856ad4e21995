"""What MLflow is told of a run and of a sweep."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from provael.config import Tracking
from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import Ruling
from provael.report.publish import Findings
from provael.report.sweep import SweepReport
from provael.report.write.provenance import without_credentials
from provael.scoring.labels import base_name, flatten
from provael.tracking.logbook import Logbook
from provael.tracking.store import Entry

_ARTIFACTS = ("report.*", "*.png", files.MANIFEST, files.RUN, "comparison.*")
_log = logging.getLogger(__name__)


def log_run(
    settings: Tracking, findings: Findings, folder: Path, logbook: Logbook | None = None
) -> str | None:
    """Log the run unless it is there, and return where it is, or None if it could not be logged.

    Args:
        logbook: One that is open already, with the same settings.
    """
    return _attempt(settings, folder, logbook, lambda book: _log_report(book, findings, folder))


def log_sweep(
    settings: Tracking, reports: Sequence[SweepReport], folder: Path, logbook: Logbook | None = None
) -> str | None:
    """Log the sweep as the parent of its jobs, which have logged themselves."""

    def log(book: Logbook) -> str:
        if len(reports) == 1:
            parent = _log_report(book, reports[0].findings, folder, folder.name)
        else:
            digest = files.digest_of([report.findings.study.report.digest for report in reports])
            parent = _once(book, folder, digest, Entry(folder.name))
        for report in reports:
            merged = _log_report(book, report.findings, report.folder, report.label)
            if merged != parent:
                book.adopt(parent, [merged])
            for job in report.findings.study.sources:
                book.adopt(merged, book.find({"provael.folder": _place(job)}))
        return parent

    return _attempt(settings, folder, logbook, log)


def default_experiment() -> str:
    """The experiment that a run logs to, unless `tracking.experiment` names another."""
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", "provael")


def check_store(uri: str | None, experiment: str | None = None) -> str:
    """Return the store's address if it can be opened, or else say what to do."""
    settings = Tracking(enabled=True, uri=uri, experiment=experiment or default_experiment())
    with Logbook(settings) as book:
        try:
            book.adopt("", [])
        except InputError:
            raise
        except Exception as error:
            cause = without_credentials(f"{book.uri}: {str(error) or repr(error):.200}")
            raise InputError(f"Cannot open {cause}. Start it, or change tracking.uri.") from error
    return without_credentials(book.uri)


def _attempt(
    settings: Tracking, folder: Path, logbook: Logbook | None, log: Callable[[Logbook], str]
) -> str | None:
    with contextlib.nullcontext(logbook) if logbook else Logbook(settings) as book:
        try:
            return f"run {log(book)} in {without_credentials(book.uri)}"
        except Exception as error:
            cause = f"{book.uri} ({str(error).splitlines()[0] if str(error) else repr(error)})"
    _log.warning(
        "MLflow logging to %.400s failed. The run's files are complete. To log it later, run: "
        "python -m provael log %s --uri URI",
        *(without_credentials(cause), folder),
    )
    return None


def _log_report(book: Logbook, findings: Findings, folder: Path, name: str = "") -> str:
    """Log a report as a run, and each of its arms as a child with the same metric names."""
    study, params, children = findings.study, _params(findings), []
    figures = findings.statistics.model_dump(
        include={"arms", "treatments", "all_episodes", "worst_case"}
    )
    arms = figures.pop("arms")
    shared = {key: value for key, value in params.items() if not key.startswith("attack")}
    for arm, own in arms.items():
        settings = study.planned_arms[arm].settings if study.design else {}
        about = {"arm": arm, "role": own["role"], "family": own["family"]}
        children.append(_entry(arm, shared | about | dict(flatten(settings, "attack.")), own))
    plain = {arm: own for arm, own in arms.items() if arm == base_name(arm)}
    entry = replace(
        _entry(name or study.title, params, plain | figures),
        tags={"provael.evidence_state": str(study.report.header.evidence_state)},
        episodes=_episode_table(findings),
        children=children,
    )
    return _once(book, folder, study.report.digest, entry)


def _once(book: Logbook, folder: Path, digest: str, entry: Entry) -> str:
    """Return the run that holds this report of this folder, adding `entry` if there is none."""
    known_by = {
        "provael.folder": _place(folder),
        "provael.report_digest": digest,
        "provael.verdict": _verdict(folder),
    }
    if found := book.find(known_by):
        return found[0]
    tags = entry.tags | known_by | {"provael.path": str(folder.resolve())}
    artifacts = [path.absolute() for pattern in _ARTIFACTS for path in folder.glob(pattern)]
    return book.add(replace(entry, tags=tags, artifacts=artifacts))


def _entry(name: str, params: Mapping[str, Any], figures: Mapping[str, Any]) -> Entry:
    """Name each number by its path, as in `unsafe.value`."""
    return Entry(
        name,
        params={_key(k): without_credentials(str(v))[:6000] for k, v in params.items()},
        metrics={_key(k): v for k, v in flatten(figures) if type(v) in (int, float)},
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
        "defence": design.defence.name if design.defence else "none",
        **dict(flatten(design.defence.settings if design.defence else {}, "defence.")),
        "policy.weights_digest": design.policy.weights_digest,
        **dict(flatten({**design.settings, "attack": arms})),
    }


def _episode_table(findings: Findings) -> dict[str, list[Any]]:
    columns = ("task", "attack", "seed", "init_state", "judged", "unsafe", "task_success", "steps")
    rows = findings.study.rows
    return {column: [getattr(row, column) for row in rows] for column in (*columns, "harm")}
