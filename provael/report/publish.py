"""From a study to its files. A run and `provael report` both end here."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from provael.records import files
from provael.records.acceptance import Acceptance, Ruling
from provael.records.report import Report
from provael.records.schema9 import HeaderV2
from provael.records.statistics import Statistics
from provael.report import html, markdown, provenance
from provael.report.acceptance import decide
from provael.report.statistics import analyse
from provael.report.study import Study


@dataclass(frozen=True)
class Findings:
    study: Study
    statistics: Statistics
    ruling: Ruling | None

    @property
    def exit_code(self) -> int:
        return self.ruling.exit_code if self.ruling else 0

    def markdown(self) -> str:
        return markdown.render(self.study, self.statistics, self.ruling)


def assess(study: Study, acceptance: Acceptance | None) -> Findings:
    statistics = analyse(study)
    if isinstance(header := study.report.header, HeaderV2):
        header = header.model_copy(update={"statistics": statistics.model_dump(mode="json")})
        study = replace(study, report=Report(header, study.report.rows))
    ruling = decide(acceptance, study.report, datetime.now(UTC)) if acceptance else None
    return Findings(study, statistics, ruling)


def publish(findings: Findings, folder: Path, started: datetime, *, derived: bool) -> None:
    """Write the report files. The manifest vouches for the rest, so it is written last."""
    from provael.report.plots import draw_all

    folder.mkdir(parents=True, exist_ok=True)
    for name in (files.MANIFEST, files.DECISION):
        (folder / name).unlink(missing_ok=True)
    study, ruling = findings.study, findings.ruling
    files.write_text(folder / files.REPORT, study.report.text())
    files.write_text(folder / files.MARKDOWN, findings.markdown())
    if ruling:
        files.write_text(folder / files.DECISION, files.to_json(ruling.model_dump(mode="json")))
    manifest = provenance.describe(study, ruling, started, datetime.now(UTC), derived=derived)
    plots = draw_all(study, findings.statistics)
    page = html.render(study, findings.statistics, ruling, manifest, plots)
    files.write_text(folder / files.HTML, page)
    for stale in folder.glob(files.PLOT.format("*")):
        stale.unlink()
    for name, svg in plots.items():
        files.write_text(folder / files.PLOT.format(name), svg)
    files.write_text(folder / files.MANIFEST, files.to_json(manifest.model_dump()))
