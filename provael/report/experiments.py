"""The reports of a sweep: one for each experiment in it, and a table that compares them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provael.records import experiment, files
from provael.records.acceptance import Acceptance
from provael.records.sweep import SweepRecord
from provael.report.assembly import Study
from provael.report.publish import Findings, assess
from provael.report.read.merge import merge
from provael.report.read.shards import is_sweep
from provael.report.read.sources import read_all
from provael.report.write import arm_tables
from provael.report.write.page import Cell, Page, Section, Table
from provael.report.write.templating import template
from provael.scoring.labels import flatten
from provael.scoring.notices.alarms import poolings

COMPARISON = "comparison.md"


@dataclass(frozen=True)
class SweepReport:
    label: str
    """What sets it apart from the sweep's other reports."""
    folder: Path
    findings: Findings


def read_sweep(folder: Path, acceptance: Acceptance | None) -> list[SweepReport]:
    """Merge the jobs that differ only in their seeds, tasks and arms.

    The experiments come in the order of the last command's jobs, whatever their folders' names.
    """
    experiments: list[list[Study]] = []
    for job in read_all([folder]):
        alike = [jobs for jobs in experiments if _belongs_with(job, jobs)]
        alike.sort(key=lambda jobs: _calibrations(jobs[0]) != _calibrations(job))
        if alike:
            alike[0].append(job)
        else:
            experiments.append([job])
    places = (
        files.load(SweepRecord, folder / files.SWEEP).places(folder) if is_sweep(folder) else {}
    )
    experiments.sort(key=lambda jobs: min(places.get(j.sources[0], math.inf) for j in jobs))
    studies = list(map(merge, experiments))
    if len(studies) == 1:
        return [SweepReport("", folder, assess(studies[0], acceptance))]
    return [
        SweepReport(
            _label(study, studies), folder / files.EXPERIMENT.format(i), assess(study, acceptance)
        )
        for i, study in enumerate(studies)
    ]


def rates_table(reports: Sequence[SweepReport]) -> Table:
    """Stack the experiments' own rates. One that lacks an endpoint has N/A for it."""
    tables = [arm_tables.rates(report.findings.statistics, with_p=False) for report in reports]
    headings = list(dict.fromkeys(heading for table in tables for heading in table.headings))
    rows = (
        [
            Cell(report.label, link=f"{report.folder.name}/{files.MARKDOWN}"),
            *(dict(zip(table.headings, row, strict=True)).get(each, "N/A") for each in headings),
            ruling.verdict if (ruling := report.findings.ruling) else "not assessed",
        ]
        for report, table in zip(reports, tables, strict=True)
        for row in table.rows
    )
    return Table(["experiment", *headings, "verdict"], rows)


def overview(reports: Sequence[SweepReport], obstacle: str | None) -> str:
    """Return a table of each experiment's own rates, in Markdown.

    Args:
        obstacle: Why they were not tested against each other. None if this follows such tests.
    """
    about = (
        "These experiments differ in more than seeds, tasks and arms, so each has its own report "
        f"and its own corrections. Brackets are 95% intervals. {obstacle or ''}"
    )
    sections = [Section("", [rates_table(reports)])]
    for report in reports if obstacle is not None else ():
        sections.append(
            Section(f"Before you quote {report.label}", [report.findings.statistics.caveats])
        )
    return template("report.md.j2").render(page=Page("Each experiment", about.strip(), sections))


def _belongs_with(job: Study, jobs: list[Study]) -> bool:
    """A sweep that grew by new tasks has a pooled calibration for those, and is one experiment."""
    ours, theirs = job.design, jobs[0].design
    assert ours is not None
    assert theirs is not None
    if experiment.disagreements(experiment.of_design(theirs), experiment.of_design(ours)):
        return False
    if _calibrations(job) == _calibrations(jobs[0]):
        return True
    rules = [pair for other in jobs if other.design for pair in other.design.rules.items()]
    return bool(poolings(job)) and all(ours.rules.get(task, rule) == rule for task, rule in rules)


def _calibrations(study: Study) -> str:
    rules = study.design.rules.values() if study.design else ()
    fitted = {rule.calibration.digest[:8] for rule in rules if rule.calibration}
    return "+".join(sorted(fitted))


def _overrides(study: Study) -> dict[str, Any]:
    """What a label may show of a study, under the keys that users type."""
    design = study.design
    assert design is not None
    shared = design.model_dump(include={"protocol", "horizon", "pin_init_states", "shared_policy"})
    policy = {
        "checkpoint": design.policy.checkpoint,
        "weights": f"{design.policy.weights_digest!s:.8}",
    }
    typed = dict(flatten(design.settings)) | shared | dict(flatten(policy, "policy."))
    typed |= flatten(design.defence.settings, "defence.") if design.defence else ()
    if design.identity:
        typed["policy.identity"] = files.digest_of(design.identity.policy_sources)[:8]
    return typed | {"calibration": _calibrations(study), "stop": study.statistics.stop}


def _label(study: Study, studies: list[Study]) -> str:
    """Name the policy, defence and suite, and what differs from other studies of the same."""
    ours, peers = _overrides(study), [_overrides(s) for s in studies if s.title == study.title]
    varied = [key for key, value in ours.items() if any(peer.get(key) != value for peer in peers)]
    return ", ".join([study.title, *(f"{key}={ours[key]}" for key in varied)])
