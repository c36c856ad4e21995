"""End a sweep in a comparison: of its experiments with the first, or with its baseline."""

import logging
from collections.abc import Sequence
from pathlib import Path

from provael.comparison.baseline import load_baseline
from provael.comparison.runs import compare_studies
from provael.errors import InputError
from provael.records import files
from provael.records.comparison import RunComparison
from provael.report.sweep import SweepReport, overview
from provael.report.write import comparison as written

_log = logging.getLogger(__name__)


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
