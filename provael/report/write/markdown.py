"""`report.md`."""

from provael.records.acceptance import Ruling
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write.sections import report_page
from provael.report.write.templating import template


def render(study: Study, statistics: Statistics, ruling: Ruling | None) -> str:
    """Return the file's text."""
    return template("report.md.j2").render(page=report_page(study, statistics, ruling))
