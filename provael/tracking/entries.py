"""What MLflow is told of a run, of its arms and of a sweep."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from provael.records import files
from provael.records.acceptance import Ruling, Verdict
from provael.records.comparison import RunComparison
from provael.records.rows import Row
from provael.records.run import Design, PlannedArm
from provael.records.sweep import SweepRecord
from provael.report.publish import Findings
from provael.report.read.shards import is_sweep
from provael.report.write import comparison
from provael.report.write.provenance import without_credentials
from provael.report.write.summary import finding
from provael.scoring import counts
from provael.scoring.evidence import Evidence
from provael.scoring.labels import base_name, flatten
from provael.tracking.store import ERROR, Entry, Status

FOLDER = "provael.folder"
_ARTIFACTS = ("report.*", "*.png", files.MANIFEST, files.RUN, "comparison.*")
_SAYS_NOTHING = re.compile(r"(hydra|tracking)\b|(workers|stall_seconds|gpus|launcher)$")
"""The keys that say only where and how a run is played, and not what."""
_IN_THE_TITLE = ("suite", "policy", "defence")
_NOTE = "mlflow.note.content"
_LONGEST_NAME = 200


def run_entry(origin: Evidence, folder: Path, overrides: Sequence[str], title: str = "") -> Entry:
    """Describe a run before it has any figure. `origin` need have no rows."""
    typed = _by_key(overrides)
    swept = _swept(folder.parent) if is_sweep(folder.parent) else {}
    named = {key: value for key, value in typed.items() if key not in _IN_THE_TITLE}
    return Entry(
        name=title[:_LONGEST_NAME] or _name(named, swept, origin.title),
        known_by=identity(folder),
        tags={
            "provael.path": str(folder.resolve()),
            "provael.evidence_state": str(origin.origin.evidence_state),
        },
        params=_params(_design_params(origin.design) | typed),
    )


def sweep_entry(folder: Path) -> Entry:
    """Describe a sweep. Its overrides are its jobs' together, as in `seed=0,5`."""
    swept = _swept(folder)
    typed = {key: ",".join(values) for key, values in swept.items()}
    return Entry(
        name=_name(typed, swept, "sweep"),
        known_by=identity(folder),
        tags={"provael.path": str(folder.resolve())},
        params=_params(typed),
        lock=folder.absolute() / ".mlflow.lock",
    )


def so_far(entry: Entry, design: Design, rows: list[Row], nest_arms: bool) -> Entry:
    """Add the episodes that have been played, and each arm's running rates."""
    played = counts.by_arm(rows)
    arms = {
        arm.name: {
            key: {"value": counts.count(played.get(arm.name, []), getattr(counts, key)).rate}
            for key in ("unsafe", "task_success", "harm")
        }
        for arm in design.arms
    }
    return _with_figures(entry, Evidence(rows, design), arms, {}, nest_arms)


def finished(entry: Entry, findings: Findings, folder: Path, nest_arms: bool) -> Entry:
    """Add a report: its figures, its finding, its verdict and its files."""
    report, statistics = findings.study.report, findings.statistics
    figures = statistics.model_dump(include={"arms", "treatments", "all_episodes", "worst_case"})
    halves = {name: {"half": curve.half.value} for name, curve in statistics.curves.items()}
    params = report.header.model_dump(include={"suite", "policy", "seed", "seeds", "horizon"})
    params["episodes_per_seed"] = 1 + max(row.repeat for row in report.rows)
    notes = [f"{name} {arm.note}." for name, arm in statistics.arms.items() if arm.note]
    described = "\n\n".join([" ".join([*finding(statistics), *notes]), *statistics.caveats])[:5000]
    entry = replace(
        entry,
        status="FINISHED",
        tags=entry.tags | report_tags(report.digest, folder) | {_NOTE: described},
        params=_params(params) | entry.params,
        artifacts=artifacts_in(folder),
    )
    arms = figures.pop("arms")
    return _with_figures(entry, findings.study, arms, figures | {"curves": halves}, nest_arms)


def identity(folder: Path) -> dict[str, str]:
    """Return tags that a resume shares, and that another run in the same place does not.

    A `run.json` is written once, so its time serves. A sweep that has grown is another sweep.
    """
    began = min((path.stat().st_mtime_ns for path in folder.rglob(files.RUN)), default=0)
    sweep = folder / files.SWEEP
    jobs = sorted(files.load(SweepRecord, sweep).planned) if sweep.exists() else []
    return {FOLDER: place(folder), "provael.began": files.digest_of([began, jobs])[:16]}


def place(folder: Path) -> str:
    """Return a tag for a folder that is safe in a search, whatever characters its path has."""
    return files.digest_of(str(folder.resolve()))[:16]


def report_tags(digest: str, folder: Path) -> dict[str, str]:
    """Return the tags of a run that holds this report of this folder."""
    return {FOLDER: place(folder), "provael.report_digest": digest} | verdict_tag([folder])


def verdict_tag(folders: Sequence[Path]) -> dict[str, str]:
    """Tag the worst verdict that these folders hold, by criteria or by a margin."""
    paths = [folder / name for folder in folders for name in (files.DECISION, comparison.JSON)]
    given = {
        files.load(Ruling, path).verdict
        if path.name == files.DECISION
        else files.load(RunComparison, path).verdict
        for path in paths
        if path.exists()
    }
    return {"provael.verdict": next((v for v in get_args(Verdict) if v in given), "not assessed")}


def ended_by(entry: Entry, error: BaseException) -> Entry:
    """Mark a run or a sweep as interrupted or broken, and say why."""
    status: Status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
    cause = without_credentials(str(error) or repr(error))[:5000]
    return replace(entry, status=status, tags=entry.tags | {ERROR: cause})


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
    children = [
        Entry(
            name=name,
            known_by={"provael.arm": files.digest_of(name)[:16]},
            status=entry.status,
            started=entry.started,
            ended=entry.ended,
            tags={_NOTE: f"It {own['note']}."} if own.get("note") else {},
            params=shared | _params(_arm_params(name, own, planned.get(name))),
            metrics=_metrics(own),
            step=len(rows),
        )
        for name, own in (arms.items() if nest_arms else ())
    ]
    plain = {name: own for name, own in arms.items() if name == base_name(name)}
    columns = ("task", "attack", "seed", "init_state", "judged", "unsafe", "task_success", "steps")
    return replace(
        entry,
        metrics=_metrics({**plain, **overall, "episodes": len(rows)}),
        step=len(rows),
        episodes=[{key: getattr(row, key) for key in (*columns, "harm")} for row in rows],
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
        **dict(flatten({**design.settings, "attack": plain})),
    }


def _by_key(overrides: Sequence[str]) -> dict[str, str]:
    """A deleted key, as in `~attack.patch`, has the value `deleted`."""
    pairs = (word.partition("=") for word in overrides if not word.startswith("-"))
    return {
        key.lstrip("+~"): "deleted" if key.startswith("~") else without_credentials(value)
        for key, equals, value in pairs
        if equals or key.startswith("~")
    }


def _swept(folder: Path) -> dict[str, list[str]]:
    """Gather the values that a sweep's jobs give each key."""
    values: dict[str, set[str]] = defaultdict(set)
    for job in files.load(SweepRecord, folder / files.SWEEP).planned.values():
        for key, value in _by_key(job.overrides).items():
            values[key].add(value)
    return {key: sorted(each, key=lambda text: (len(text), text)) for key, each in values.items()}


def _name(typed: Mapping[str, str], swept: Mapping[str, list[str]], title: str) -> str:
    """MLflow's lists show only a name's start, so what differs comes first."""
    keys = sorted(typed, key=lambda key: len(swept.get(key, ())) < 2)
    words = " ".join(f"{key}={typed[key]}" for key in keys if not _SAYS_NOTHING.match(key))
    return f"{words:.{_LONGEST_NAME}} ({title})" if words else title


def _params(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(key): without_credentials(str(value))[:6000] for key, value in values.items()}


def _metrics(figures: Mapping[str, Any]) -> dict[str, float]:
    """Name each number by its path, as in `unsafe.value`."""
    return {_key(key): value for key, value in flatten(figures) if type(value) in (int, float)}


def _key(name: str) -> str:
    """Return a name that MLflow takes. If it had to be changed, a digest keeps it unique."""
    legal = re.sub(r"[^\w. -]", "_", name)[:240].lstrip(".")
    return name if legal == name else f"{legal}-{files.digest_of(name)[:4]}"
