"""The reports of a sweep: one for each experiment in it, and a table that compares them."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from provael.records import files
from provael.records.acceptance import Acceptance
from provael.report import markdown
from provael.report.labels import flatten
from provael.report.merge import merge
from provael.report.publish import Findings, assess, publish
from provael.report.sources import read_all
from provael.report.study import Study

COMPARISON = "comparison.md"


@dataclass(frozen=True)
class SweepReport:
    label: str
    """What sets it apart from the sweep's other reports."""
    folder: Path
    findings: Findings


def read_sweep(folder: Path, acceptance: Acceptance | None) -> list[SweepReport]:
    """Merge the jobs that differ only in their seeds, tasks and arms."""
    experiments: dict[str, list[Study]] = {}
    for job in read_all([folder]):
        experiments.setdefault(files.compact(_conditions(job)), []).append(job)
    studies = [merge(jobs) for jobs in experiments.values()]
    if len(studies) == 1:
        return [SweepReport("", folder, assess(studies[0], acceptance))]
    return [
        SweepReport(_label(study, studies), folder / f"report-{i}", assess(study, acceptance))
        for i, study in enumerate(studies)
    ]


def publish_sweep(
    folder: Path, acceptance: Acceptance | None, started: datetime
) -> list[SweepReport]:
    reports = read_sweep(folder, acceptance)
    for report in reports:
        publish(report.findings, report.folder, started, derived=True)
    if len(reports) > 1:
        table = markdown.template("comparison.md.j2").render(reports=reports)
        files.write_text(folder / COMPARISON, table)
    return reports


def _conditions(study: Study) -> dict[str, Any]:
    design = study.design
    assert design is not None
    shared = design.model_dump(include={"protocol", "horizon", "pin_init_states", "shared_policy"})
    checkpoint = {"policy.checkpoint": design.policy.checkpoint}
    weights = {"policy.weights": (design.policy.weights_digest or "")[:8]}
    fitted = {rule.calibration.digest[:8] for rule in design.rules.values() if rule.calibration}
    calibration = {"calibration": "+".join(sorted(fitted))}
    return dict(flatten(design.settings)) | shared | checkpoint | weights | calibration


def _label(study: Study, studies: list[Study]) -> str:
    """Name the policy and suite, and what differs from other studies of the same two."""

    def pair(each: Study) -> str:
        return f"{each.report.header.policy} on {each.report.header.suite}"

    ours, peers = _conditions(study), [_conditions(s) for s in studies if pair(s) == pair(study)]
    varied = [key for key, value in ours.items() if any(peer.get(key) != value for peer in peers)]
    return ", ".join([pair(study), *(f"{key}={ours[key]}" for key in varied)])
