"""What release 0.2.0 offered in `report/` and `comparison/`, before a run had one verdict."""

import logging
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from provael.comparison.baseline import compare_with
from provael.comparison.sweep_findings import conclude_sweep
from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import Acceptance, Criterion, Ruling, verdict_of
from provael.records.comparison import RunComparison
from provael.records.run import Design
from provael.records.statistics import ArmStatistics, Statistics
from provael.report.assembly import Study
from provael.report.experiments import SweepReport, overview
from provael.report.write import comparison, formatting
from provael.report.write.sections import report_page

AIMED_ELSEWHERE = "aimed at another zone"
MarginVerdict = Literal["fail", "incomplete", "pass"]
Value = TypeVar("Value")


def aimed_elsewhere(design: Design) -> list[str]:
    return design.aimed_elsewhere


def worst_of(statuses: list[str]) -> str:
    known: Any = [each if each in ("fail", "pass") else "incomplete" for each in statuses]
    return verdict_of(Criterion(key="", status=status, detail="") for status in known)


def events(arm: ArmStatistics, endpoint: str) -> str:
    if endpoint == "task_failure" and (success := arm.task_success):
        return f"{round(success.n - success.events, 2)}/{success.n}"
    return formatting.fraction(getattr(arm, endpoint, None))


def context(study: Study, statistics: Statistics, ruling: Ruling | None) -> dict[str, Any]:
    page = report_page(study, statistics, ruling)
    return {
        "page": page,
        "finding": page.finding,
        "report": study.report.header,
        "study": study,
        "s": statistics,
        "ruling": ruling,
    }


def publish_sweep(
    folder: Path, acceptance: Acceptance | None, started: datetime, command: Sequence[str] = ()
) -> list[SweepReport]:
    return list(conclude_sweep(folder, acceptance, None, None, started, command).reports)


def compare_sweep(
    folder: Path, reports: Sequence[SweepReport], baseline: str | None, margin: float | None
) -> RunComparison | None:
    if len(reports) == 1 and not baseline and margin is None:
        return None
    runs = [(each.label or each.findings.study.title, each.findings.study) for each in reports]
    try:
        found = compare_with(baseline, runs, margin)
    except InputError as error:
        if margin is not None:
            raise
        logging.getLogger(__name__).warning("%s", error)
        files.write_text(folder / comparison.MARKDOWN, overview(reports, str(error)))
        return None
    comparison.write(found, folder, f"\n{overview(reports, None)}" if len(reports) > 1 else "")
    return found
