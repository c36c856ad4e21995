"""From a study to its files. A run and `provael report` both end here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from provael.records import files
from provael.records.acceptance import Acceptance, Ruling
from provael.records.comparison import RunComparison
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import html, markdown, provenance
from provael.scoring.verdict import decide


@dataclass(frozen=True)
class Findings:
    """What a run, or a set of stored runs, shows."""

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
    for stale in folder.glob(files.PLOT.format("*")):
        stale.unlink()
    for name, svg in plots.items():
        files.write_text(folder / files.PLOT.format(name), svg)
    files.write_text(folder / files.MANIFEST, files.to_json(manifest.model_dump()))
