"""End a sweep in a comparison: of its experiments with the first, or with its baseline."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from provael.brief import Brief
from provael.comparison.baseline import load_baseline
from provael.comparison.runs import compare_studies
from provael.errors import InputError
from provael.records import files
from provael.records.comparison import RunComparison
from provael.report.publish import Findings
from provael.report.sweep import SweepReport, overview
from provael.report.write import comparison as written, tables
from provael.report.write.frames import rates_frame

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
        judged = [self.comparison, *(report.findings for report in self.reports)]
        return max(each.exit_code for each in judged if each)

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
        judged = [self.comparison, *(report.findings.ruling for report in self.reports)]
        verdicts = ", ".join(each.verdict for each in judged if each and each.verdict)
        heading = f"The sweep in {self.folder}." + (f" Verdicts: {verdicts}." if verdicts else "")
        return heading, self._stacked(lambda findings: rates_frame(findings.statistics))

    def _stacked(self, table: Callable[[Findings], "DataFrame"]) -> "DataFrame":
        from pandas import concat

        tables = {r.label or r.findings.study.title: table(r.findings) for r in self.reports}
        return concat(tables, names=["experiment"]).reset_index(0).reset_index(drop=True)


def compare_sweep(
    folder: Path, reports: Sequence[SweepReport], baseline: str | None, margin: float | None
) -> RunComparison | None:
    """Write the comparison, if there are several runs and they can be paired.

    Raises:
        InputError: A verdict was asked for, with `margin`, and there can be none.
    """
    runs = [(each.findings.study, each.label or each.findings.study.title) for each in reports]
    runs = [(load_baseline(baseline), baseline), *runs] if baseline else runs
    if len(runs) == 1 and margin is None:
        return None
    try:
        found = compare_studies([study for study, _ in runs], [label for _, label in runs], margin)
    except InputError as error:
        if margin is not None:
            raise
        _log.warning("%s", error)
        files.write_text(folder / written.MARKDOWN, overview(reports, str(error)))
        return None
    written.write(found, folder, f"\n{overview(reports, None)}" if len(reports) > 1 else "")
    return found
