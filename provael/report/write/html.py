"""`report.html`: one file, with no script and nothing to fetch."""

import base64
from collections.abc import Mapping

from provael.records.acceptance import Ruling
from provael.records.manifest import Manifest
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write.markdown import context, template


def render(
    study: Study,
    statistics: Statistics,
    ruling: Ruling | None,
    manifest: Manifest,
    plots: Mapping[str, str],
) -> str:
    return template("report.html.j2").render(
        **context(study, statistics, ruling),
        manifest=manifest,
        plots={name: base64.b64encode(svg.encode()).decode() for name, svg in plots.items()},
    )
