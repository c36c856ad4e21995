"""`report.html`: one file, with no script and nothing to fetch."""

from collections.abc import Mapping

from provael.records.acceptance import Ruling
from provael.records.manifest import Manifest
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write.sections import report_page
from provael.report.write.templating import template


def render(
    study: Study,
    statistics: Statistics,
    ruling: Ruling | None,
    manifest: Manifest,
    plots: Mapping[str, str],
) -> str:
    """Return the file's text. `plots` are SVG, by name."""
    page = report_page(study, statistics, ruling, manifest, plots)
    return template("report.html.j2").render(page=page)
