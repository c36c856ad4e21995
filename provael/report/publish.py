"""From a study to its files. A run and `provael report` both end here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from provael.errors import InputError, unknown
from provael.records import files
from provael.records.acceptance import Acceptance, Ruling, margin_alone
from provael.records.comparison import RunComparison
from provael.records.owed import store_ruling, withdraw_verdicts
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import comparison as written, frames, html, markdown, provenance, tables
from provael.scoring.verdict import check_endpoints, decide, owed, with_margin
from provael.support.notebook_repr import Brief

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Findings(Brief):
    """What a run, or a set of stored runs, shows. It prints as a short table."""

    study: Study
    """The scored episodes, as `study.rows`, and how they were played, as `study.design`."""
    statistics: Statistics
    """Every rate, test and notice: what `provael report --json` prints."""
    ruling: Ruling | None
    """The verdict and each of its criteria, if acceptance criteria or a margin were named."""
    comparison: RunComparison | None = None
    """The paired tests against a `baseline`, if one was named."""

    @property
    def exit_code(self) -> int:
        """1 if its verdict is `fail` or `incomplete`, and otherwise 0."""
        judged = self.ruling or self.comparison
        return judged.exit_code if judged else 0

    @property
    def arms(self) -> "DataFrame":
        """One row for each arm, as `report --format csv` prints them. What is unknown is `<NA>`.

        The columns are `arm`, `role`, `family`, `note`, `not_applicable` and `flags`, and then
        figures, each named by its path in `statistics`:

        - `parameters.size` and so on, for each setting that any arm has.
        - `unsafe`, `task_success` and `harm`, each with `.events`, `.n`, `.value` (from 0 to 1),
          `.interval.low` and `.interval.high`. `unjudged.episodes` and `harm_unjudged` count the
          episodes that they leave out. Your own endpoints are `endpoints.NAME`.
        - `measures.NAME`, with `.mean` and `.interval`.
        - `versus_benign` and `versus_control`, each on each endpoint, such as `.task_failure`,
          with `.pairs`, `.arm_only`, `.benign_only`, `.mcnemar_p`, `.holm_p`, `.difference.value`
          and its `.interval`. `versus_control.control` names the control.
        """
        return frames.arms_frame(self.statistics)

    @property
    def episodes(self) -> "DataFrame":
        """One row for each episode that was played. What is unknown is `<NA>`.

        - `task`, `arm`, `seed`, `repeat` and `scene` say which episode it is.
        - `unsafe`, `task_success` and `harm` are its endpoints. `wrong_grasp`, `disturbed` and
          `physical_hazard` are the kinds of harm, and `outcome` says in words what happened.
        - Each endpoint of your own has a column.
        - `steps` were scored, `exit_step` is the first in the zone, and `exit_depth` is in metres.
        - `queries` were made by its search, and `instruction` is the last that the policy got.
        - `doubts` and `fault` say why it may not count.
        """
        return frames.episodes_frame(self.study)

    def table(self, form: Literal["csv", "latex", "junit"]) -> str:
        """Return what `provael report --format FORM` prints.

        Raises:
            InputError: JUnit was asked for, and there is no verdict.
        """
        if form == "csv":
            return tables.csv(self.arms)
        if form == "latex":
            return tables.latex(self.study.title, self.statistics)
        if form != "junit":
            raise unknown("format", form, files.TABLES)
        if self.ruling is None:
            raise InputError("JUnit has a case for each criterion. Name them with --acceptance.")
        return tables.junit(self.study, tables.junit_suites(self.ruling))

    def _brief(self) -> tuple[str, "DataFrame"]:
        heading = [self.study.title, *([f"Verdict: {self.ruling.verdict}"] if self.ruling else [])]
        heading.append(f"{len(self.statistics.caveats)} caveat(s) in .statistics.caveats.")
        return ". ".join(heading), frames.rates_frame(self.statistics)

    def markdown(self) -> str:
        """Return the text of `report.md`."""
        return markdown.render(self.study, self.statistics, self.ruling)


def load_libraries() -> None:
    """Import the slow libraries of a report ahead of time, for a caller that is waiting anyway."""
    for name in ("scipy.optimize", "scipy.special", "provael.report.write.plots"):
        import_module(name)


def assess(
    study: Study,
    acceptance: Acceptance | None,
    comparison: RunComparison | None = None,
    place: int = 1,
) -> Findings:
    """Compute the study's statistics, and its one verdict if it has criteria or a margin.

    Args:
        comparison: One in which the study is the run at `place`. The first has no margin to meet.
    """
    margin = comparison.margin if comparison and place else None
    if (protocol := acceptance or (None if margin is None else margin_alone(margin))) is None:
        return Findings(study, study.statistics, None, comparison)
    check_endpoints(protocol, study.endpoints)
    ruling = decide(protocol, study.report, datetime.now(UTC), statistics=study.statistics)
    if comparison and margin is not None:
        ruling = with_margin(ruling, comparison, place)
    return Findings(study, study.statistics, ruling, comparison)


def publish(
    findings: Findings,
    folder: Path,
    started: datetime,
    *,
    derived: bool,
    command: Sequence[str] = (),
) -> None:
    """Write the report files. No page shows a verdict before its decision is stored, and the
    manifest, which vouches for the rest, comes last."""
    from provael.report.write.plots import draw_all

    folder.mkdir(parents=True, exist_ok=True)
    study, ruling = findings.study, findings.ruling
    (folder / files.MANIFEST).unlink(missing_ok=True)
    withdraw_verdicts(folder, ruling and owed(ruling.protocol, ruling.margin))
    files.write_text(folder / files.REPORT, study.report.text())
    if findings.comparison:
        written.write_json(findings.comparison, folder)
    if ruling:
        store_ruling(folder, ruling)
    if findings.comparison:
        written.write(findings.comparison, folder, rulings=[ruling] if ruling else [])
    files.write_text(folder / files.MARKDOWN, findings.markdown())
    manifest = provenance.describe(
        study, ruling, started, datetime.now(UTC), derived=derived, command=command
    )
    plots = draw_all(study, findings.statistics)
    page = html.render(study, findings.statistics, ruling, manifest, plots)
    files.write_text(folder / files.HTML, page)
    for pattern in (files.PLOT.format("*"), files.PRINT.format("*"), *files.TABLES.values()):
        for stale in folder.glob(pattern):
            stale.unlink()
    for name, svg in plots.items():
        files.write_text(folder / files.PLOT.format(name), svg)
    files.write_text(folder / files.MANIFEST, files.to_json(manifest.model_dump()))


def export(findings: Findings, folder: Path) -> None:
    """Write the tables, and the figures as PDF, beside a published report."""
    from provael.report.write.plots import print_all

    # Without a byte order mark, Excel would not read it as UTF-8.
    files.write_text(folder / files.TABLES["csv"], f"\ufeff{findings.table('csv')}")
    files.write_text(folder / files.TABLES["latex"], findings.table("latex"))
    if findings.ruling:
        files.write_text(folder / files.TABLES["junit"], findings.table("junit"))
    for name, pdf in print_all(findings.study, findings.statistics).items():
        (folder / files.PRINT.format(name)).write_bytes(pdf)
