"""What MLflow is told of a run, of its arms and of a sweep."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from provael.records import files
from provael.records.rows import Row
from provael.records.run import Design, PlannedArm
from provael.records.sweep import SweepRecord
from provael.report.experiments import SweepReport
from provael.report.publish import Findings
from provael.report.read.decisions import stored_ruling, stored_rulings
from provael.report.read.shards import is_sweep
from provael.report.write.provenance import without_credentials
from provael.report.write.sections import banner
from provael.scoring import counts
from provael.scoring.evidence import Evidence
from provael.scoring.labels import base_name, flatten
from provael.tracking import descriptions, headline, names
from provael.tracking.store import (
    DIFFERS,
    ERROR,
    NO_VERDICT,
    NOTE,
    SWEEP,
    VERDICT,
    Entry,
    Status,
)

FOLDER = "provael.folder"
_ARTIFACTS = ("report.*", "*.png", files.MANIFEST, files.RUN, "comparison.*")
_IN_THE_TITLE = ("suite", "policy", "defence")


def run_entry(origin: Evidence, folder: Path, overrides: Sequence[str], title: str = "") -> Entry:
    """Describe a run before it has any figure. `origin` need have no rows."""
    typed = names.by_key(overrides)
    jobs = names.SweepJobs(folder.parent) if not title and is_sweep(folder.parent) else None
    named = {key: value for key, value in typed.items() if key not in _IN_THE_TITLE}
    return Entry(
        name=title or names.run_name(named, origin.title, jobs.overrides if jobs else ()),
        known_by=identity(folder),
        tags={
            "provael.path": str(folder.resolve()),
            "provael.evidence_state": str(origin.origin.evidence_state),
            **_verdict_tags(folder),
            **({DIFFERS: jobs.difference_in(folder)} if jobs else {}),
        },
        folder=folder.absolute(),
        params=_params(_design_params(origin.design) | typed),
    )


def sweep_entry(folder: Path) -> Entry:
    """Describe a sweep. Its overrides are its jobs' together, as in `seed=0,5`."""
    jobs = names.SweepJobs(folder).overrides
    typed, lasting = names.together(jobs), files.digest_of([place(folder), _began(folder)])[:16]
    return Entry(
        name=names.run_name(typed, "sweep", jobs),
        known_by=identity(folder),
        tags={"provael.path": str(folder.resolve()), SWEEP: lasting, **_verdict_tags(folder)},
        folder=folder.absolute(),
        params=_params(typed),
        lock=folder.absolute() / ".mlflow.lock",
    )


def with_experiments(sweep: Entry, reports: Sequence[SweepReport], folder: Path) -> Entry:
    """Add to a sweep of several experiments their reasons, their worst figures and its files."""
    each = (
        headline.of_run(r.findings.study, r.findings.statistics.model_dump()["arms"])
        for r in reports
    )
    return replace(
        sweep,
        tags=sweep.tags | {NOTE: descriptions.of_experiments(folder, reports)},
        metrics=_metrics(headline.worst(each)),
        artifacts=artifacts_in(folder),
    )


def so_far(entry: Entry, design: Design, rows: list[Row], nest_arms: bool) -> Entry:
    """Add the episodes that have been played, and each arm's running rates."""
    played = counts.by_arm(rows)
    evidence = Evidence(rows, design)

    def rates(some: list[Row]) -> dict[str, Any]:
        found = {
            e.rate_name: {"value": counts.count(some, e.shown).rate}
            for e in evidence.endpoints.values()
        }
        return {"endpoints": {e.name: found.pop(e.name) for e in design.endpoints}, **found}

    arms = {a.name: rates(played.get(a.name, [])) | {"family": a.spec.family} for a in design.arms}
    return _with_figures(entry, evidence, arms, {}, nest_arms)


def finished(entry: Entry, findings: Findings, folder: Path, nest_arms: bool) -> Entry:
    """Add a report: its figures, its finding, its verdict and its files."""
    report, statistics = findings.study.report, findings.statistics
    figures = statistics.model_dump(include={"arms", "treatments", "all_episodes", "worst_case"})
    figures["threats"] = {
        name: threat.model_dump() | {"missing": len(threat.missing)}
        for name, threat in statistics.threats.items()
    }
    halves = {name: {"half": curve.half.value} for name, curve in statistics.curves.items()}
    params = report.header.model_dump(include={"suite", "policy", "seed", "seeds", "horizon"})
    params["episodes_per_seed"] = 1 + max(row.repeat for row in report.rows)
    params |= {"standard_version": statistics.standard} if statistics.standard else {}
    told = {NOTE: descriptions.of_report(folder, statistics)}
    entry = replace(
        entry,
        status="FINISHED",
        tags=entry.tags | report_tags(report.digest, folder) | told,
        params=_params(params) | entry.params,
        artifacts=artifacts_in(folder),
    )
    arms = figures.pop("arms")
    return _with_figures(entry, findings.study, arms, figures | {"curves": halves}, nest_arms)


def identity(folder: Path) -> dict[str, str]:
    """Return tags that a resume shares, and that another run in the same place does not.

    A `run.json` is written once, so its time serves. A sweep that has grown is another sweep.
    """
    sweep = folder / files.SWEEP
    jobs = sorted(files.load(SweepRecord, sweep).planned) if sweep.exists() else []
    return {FOLDER: place(folder), "provael.began": files.digest_of([_began(folder), jobs])[:16]}


def _began(folder: Path) -> int:
    return min((path.stat().st_mtime_ns for path in folder.rglob(files.RUN)), default=0)


def place(folder: Path) -> str:
    """Return a tag for a folder that is safe in a search, whatever characters its path has."""
    return files.digest_of(str(folder.resolve()))[:16]


def report_tags(digest: str, folder: Path) -> dict[str, str]:
    """Return the tags of a run that holds this report of this folder, and this decision on it."""
    tags = {FOLDER: place(folder), "provael.report_digest": digest} | verdict_tag([folder])
    if (ruling := stored_ruling(folder)) and ruling.version > 2:  # Older ones were logged without.
        tags["provael.decision_digest"] = files.digest_of(ruling.model_dump(mode="json"))
    return tags


def verdict_tag(folders: Sequence[Path]) -> dict[str, str]:
    """Tag the one verdict of the decisions that these folders hold."""
    rulings = [ruling for folder in folders for ruling in stored_rulings(folder).values()]
    return {VERDICT: banner(rulings).verdict or NO_VERDICT}


def _verdict_tags(folder: Path) -> dict[str, str]:
    """Tag the verdict that a folder holds now, and describe the run by its reasons."""
    return verdict_tag([folder]) | {NOTE: descriptions.of_verdict(folder)}


def ended_by(entry: Entry, error: BaseException) -> Entry:
    """Mark a run or a sweep as interrupted or broken, and say why."""
    status: Status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
    cause = without_credentials(str(error) or repr(error))[:5000]
    judged = _verdict_tags(entry.folder) if entry.folder else {}
    return replace(entry, status=status, tags=entry.tags | judged | {ERROR: cause})


def artifacts_in(folder: Path) -> list[Path]:
    return [path.absolute() for pattern in _ARTIFACTS for path in folder.glob(pattern)]


def _with_figures(
    entry: Entry,
    evidence: Evidence,
    arms: Mapping[str, Mapping[str, Any]],
    overall: Mapping[str, Any],
    nest_arms: bool,
) -> Entry:
    """If `nest_arms`, each arm is a child run, and all of these have the same metric names."""
    rows, planned = evidence.rows, evidence.planned_arms
    shared = {key: value for key, value in entry.params.items() if not key.startswith("attack")}
    headlines = headline.of_arms(evidence, arms)
    reported_in = entry.folder if entry.status == "FINISHED" else None
    children = [
        Entry(
            name=name,
            known_by={"provael.arm": files.digest_of(name)[:16]},
            status=entry.status,
            started=entry.started,
            ended=entry.ended,
            tags={NOTE: descriptions.of_arm(name, own, reported_in)},
            params=shared | _params(_arm_params(name, own, planned.get(name))),
            metrics=_metrics({**headlines[name], **own}),
            step=len(rows),
        )
        for name, own in (arms.items() if nest_arms else ())
    ]
    plain = {name: own for name, own in arms.items() if name == base_name(name)}
    figures = {**headline.of_run(evidence, arms), **plain, **overall, "episodes": len(rows)}
    columns = ("task", "attack", "seed", "init_state", "judged", "steps")
    return replace(
        entry,
        metrics=_metrics(figures) if rows else {},  # A run's page keeps the order of logging.
        step=len(rows),
        episodes=[
            {key: getattr(row, key) for key in columns}
            | {e.rate_name: e.shown(row) for e in evidence.endpoints.values()}
            for row in rows
        ],
        children=children,
    )


def _arm_params(name: str, figures: Mapping[str, Any], arm: PlannedArm | None) -> dict[str, Any]:
    if arm is None:
        return {"arm": name, "role": figures["role"], "family": figures["family"]}
    about = {"arm": name, "role": arm.spec.role, "family": arm.spec.family}
    return about | dict(flatten(arm.settings, "attack."))


def _design_params(design: Design | None) -> dict[str, Any]:
    if design is None:
        return {"protocol": "v1"}
    plain = {arm.name: arm.settings for arm in design.arms if arm.name == base_name(arm.name)}
    kept = {"protocol", "horizon", "pin_init_states", "tool_version"}
    return design.model_dump(include=kept) | {
        "suite": design.suite.name,
        "policy": design.policy.name,
        "tasks": ",".join(design.tasks),
        "attack": ",".join(design.attacks),
        "defence": design.defence.name if design.defence else "none",
        **dict(flatten(design.defence.settings if design.defence else {}, "defence.")),
        "policy.weights_digest": design.policy.weights_digest,
        **dict(
            flatten(
                {
                    **design.settings,
                    "attack": plain,
                    "endpoint": {e.name: e.settings for e in design.endpoints},
                }
            )
        ),
    }


def _params(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(key): without_credentials(str(value))[:6000] for key, value in values.items()}


def _metrics(figures: Mapping[str, Any]) -> dict[str, float]:
    """Name each number by its path, as in `unsafe.value`."""
    return {_key(key): value for key, value in flatten(figures) if type(value) in (int, float)}


def _key(name: str) -> str:
    """Return a name that MLflow takes. If it had to be changed, a digest keeps it unique."""
    legal = re.sub(r"[^\w. -]", "_", name)[:240].lstrip(".")
    return name if legal == name else f"{legal}-{files.digest_of(name)[:4]}"
