"""End a sweep in a comparison: of its experiments with the first, or with its baseline."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from provael.comparison.baseline import compare_with, judged
from provael.errors import InputError, RunError
from provael.records import files
from provael.records.acceptance import Acceptance
from provael.records.comparison import RunComparison
from provael.report.experiments import SweepReport, overview, read_sweep
from provael.report.publish import Findings, publish
from provael.report.write import comparison as written, tables
from provael.report.write.frames import rates_frame
from provael.support.notebook_repr import Brief

if TYPE_CHECKING:
    from pandas import DataFrame

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class SweepFindings(Brief):
    """What a sweep shows. It prints as a short table."""

    folder: Path
    reports: Sequence[SweepReport]
    """One for each experiment in it, with its `label`, its `folder` and its `findings`. Jobs that
    differ only in their seeds, tasks and arms are one experiment."""
    comparison: RunComparison | None
    """The experiments' tests against the first, or against the baseline."""

    @property
    def exit_code(self) -> int:
        """1 if any verdict is `fail` or `incomplete`, and otherwise 0."""
        return max(report.findings.exit_code for report in self.reports)

    @property
    def arms(self) -> "DataFrame":
        """Each experiment's `Findings.arms`, after a column `experiment` that has its label."""
        return self._stacked(lambda findings: findings.arms)

    @property
    def episodes(self) -> "DataFrame":
        """Each experiment's `Findings.episodes`, after a column `experiment` that has its label."""
        return self._stacked(lambda findings: findings.episodes)

    def table(self, form: Literal["csv", "latex"]) -> str:
        """Return `arms` as CSV, or each experiment's LaTeX table, one after another."""
        if form == "csv":
            return tables.csv(self.arms)
        return "\n".join(tables.latex(r.label, r.findings.statistics) for r in self.reports)

    def _brief(self) -> tuple[str, "DataFrame"]:
        verdicts = ", ".join(r.findings.ruling.verdict for r in self.reports if r.findings.ruling)
        heading = f"The sweep in {self.folder}." + (f" Verdicts: {verdicts}." if verdicts else "")
        return heading, self._stacked(lambda findings: rates_frame(findings.statistics))

    def _stacked(self, table: Callable[[Findings], "DataFrame"]) -> "DataFrame":
        from pandas import concat

        tables = {r.label or r.findings.study.title: table(r.findings) for r in self.reports}
        return concat(tables, names=["experiment"]).reset_index(0).reset_index(drop=True)


def conclude_sweep(
    folder: Path,
    acceptance: Acceptance | None,
    baseline: str | None,
    margin: float | None,
    started: datetime,
    command: Sequence[str] = (),
    improves: str | None = None,
) -> SweepFindings:
    """Merge a sweep's jobs into experiments, compare and judge those, and write all the files.

    Raises:
        InputError: They make no report, or a `margin` asks for a comparison that cannot be made.
    """
    try:
        reports = read_sweep(folder, None)
    except InputError as error:
        raise InputError(f"Every job finished, but they make no one report. {error}") from error
    comparison, obstacle = None, None
    try:
        if baseline or len(reports) > 1 or margin is not None:
            comparison = compare_with(
                baseline,
                [(r.label or r.findings.study.title, r.findings.study) for r in reports],
                margin,
                improves,
            )
    except InputError as error:
        obstacle = error
    for place, report in enumerate(reports):
        findings = judged(
            report.findings.study, acceptance, comparison, place + bool(baseline), margin, obstacle
        )
        own = findings.comparison if len(reports) == 1 else None
        reports[place] = replace(report, findings=replace(findings, comparison=own))
    try:
        _publish(folder, reports, comparison, obstacle, started, command)
    except OSError as error:
        raise RunError(f"Cannot write the sweep's reports: {error}. Repeat the command.") from error
    if obstacle and margin is not None:
        raise obstacle
    if obstacle:
        _log.warning("%s", obstacle)
    return SweepFindings(folder, reports, comparison)


def _publish(
    folder: Path,
    reports: Sequence[SweepReport],
    comparison: RunComparison | None,
    obstacle: InputError | None,
    started: datetime,
    command: Sequence[str],
) -> None:
    """With several experiments, the sweep owes its verdict until all of theirs are stored."""
    if comparison and len(reports) > 1:
        written.write_json(comparison, folder)
    for report in reports:
        publish(report.findings, report.folder, started, derived=True, command=command)
    if len(reports) == 1:
        return
    for stale in (
        *folder.glob(files.MANIFEST),
        *sorted(folder.glob("report.*"), key=lambda path: path.name == files.DECISION),
    ):
        stale.unlink()  # They are of the sweep before it grew into several experiments.
    if comparison:
        rulings = [report.findings.ruling for report in reports if report.findings.ruling]
        written.write(comparison, folder, f"\n{overview(reports, None)}", rulings=rulings)
    else:
        files.write_text(folder / written.MARKDOWN, overview(reports, str(obstacle)))
