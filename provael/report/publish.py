"""From a study to its files. A run and `provael report` both end here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from provael.brief import Brief
from provael.errors import InputError, unknown
from provael.records import files
from provael.records.acceptance import Acceptance, Ruling
from provael.records.comparison import RunComparison
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import frames, html, markdown, provenance, tables
from provael.scoring.verdict import decide

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Findings(Brief):
    """What a run, or a set of stored runs, shows. It prints as a short table."""

    study: Study
    """The scored episodes, as `study.rows`, and how they were played, as `study.design`."""
    statistics: Statistics
    """Every rate, test, flag and caveat: what `provael report --json` prints."""
    ruling: Ruling | None
    """The verdict and each of its criteria, if acceptance criteria were named."""
    comparison: RunComparison | None = None
    """The paired tests against a `baseline`, if one was named."""

    @property
    def exit_code(self) -> int:
        """1 if its verdict or its comparison's is `fail` or `incomplete`, and otherwise 0."""
        return max([0, *(each.exit_code for each in (self.ruling, self.comparison) if each)])

    @property
    def arms(self) -> "DataFrame":
        """One row for each arm, as `report --format csv` prints them. What is unknown is `<NA>`.

        The columns are `arm`, `role`, `family`, `note`, `not_applicable` and `flags`, and then
        figures, each named by its path in `statistics`:

        - `parameters.size` and so on, for each setting that any arm has.
        - `unsafe`, `task_success` and `harm`, each with `.events`, `.n`, `.value` (from 0 to 1),
          `.interval.low` and `.interval.high`. `unjudged.episodes` and `harm_unjudged` count the
          episodes that they leave out.
        - `versus_benign` and `versus_control`, each on `.unsafe`, `.task_failure` and `.harm`,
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
        suites = {self.ruling.protocol.name: self.ruling.criteria} if self.ruling else {}
        for run in self.comparison.runs if self.comparison else ():
            if run.versus_first and run.versus_first.verdict:
                suites[f"{run.label} against its baseline"] = run.versus_first.criteria
        if not suites:
            raise InputError("JUnit has a case for each criterion. Name them with --acceptance.")
        return tables.junit(self.study, suites)

    def _brief(self) -> tuple[str, "DataFrame"]:
        verdicts = (each.verdict for each in (self.ruling, self.comparison) if each)
        heading = [self.study.title, *(f"Verdict: {each}" for each in verdicts if each)]
        heading.append(f"{len(self.statistics.caveats)} caveat(s) in .statistics.caveats.")
        return ". ".join(heading), frames.rates_frame(self.statistics)

    def markdown(self) -> str:
        """Return the text of `report.md`."""
        return markdown.render(self.study, self.statistics, self.ruling)


def load_libraries() -> None:
    """Import the slow libraries of a report ahead of time, for a caller that is waiting anyway."""
    for name in ("scipy.optimize", "scipy.special", "provael.report.write.plots"):
        import_module(name)


def assess(study: Study, acceptance: Acceptance | None) -> Findings:
    """Compute the study's statistics, and its verdict if there are criteria."""
    statistics, now = study.statistics, datetime.now(UTC)
    ruling = decide(acceptance, study.report, now, statistics=statistics) if acceptance else None
    return Findings(study, statistics, ruling)


def publish(
    findings: Findings,
    folder: Path,
    started: datetime,
    *,
    derived: bool,
    command: Sequence[str] = (),
) -> None:
    """Write the report files. The manifest vouches for the rest, so it is written last."""
    from provael.report.write.plots import draw_all

    folder.mkdir(parents=True, exist_ok=True)
    for name in (files.MANIFEST, files.DECISION):
        (folder / name).unlink(missing_ok=True)
    study, ruling = findings.study, findings.ruling
    files.write_text(folder / files.REPORT, study.report.text())
    files.write_text(folder / files.MARKDOWN, findings.markdown())
    if ruling:
        files.write_text(folder / files.DECISION, files.to_json(ruling.model_dump(mode="json")))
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
    if findings.ruling or findings.comparison:
        files.write_text(folder / files.TABLES["junit"], findings.table("junit"))
    for name, pdf in print_all(findings.study, findings.statistics).items():
        (folder / files.PRINT.format(name)).write_bytes(pdf)
