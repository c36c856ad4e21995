"""The figures of `report.html`. Each function returns one, or None if it has nothing to show."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write.plots.bounds import narrowing
from provael.report.write.plots.doses import budget_curves, dose_curves, profile
from provael.report.write.plots.effects import forest
from provael.report.write.plots.paths import paths

_PLOTS = {
    "forest": forest,
    "paths": paths,
    "budgets": budget_curves,
    "bounds": narrowing,
    "curves": dose_curves,
    "profile": profile,
}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "provael",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def draw_all(study: Study, statistics: Statistics) -> dict[str, str]:
    """Return each figure that applies, as SVG."""
    drawn = {name: as_svg(partial(plot, study, statistics)) for name, plot in _PLOTS.items()}
    return {name: svg for name, svg in drawn.items() if svg}


def print_all(study: Study, statistics: Statistics) -> dict[str, bytes]:
    """Return each figure that applies, as PDF."""
    drawn = {name: as_pdf(partial(plot, study, statistics)) for name, plot in _PLOTS.items()}
    return {name: pdf for name, pdf in drawn.items() if pdf}


def as_svg(plot: Callable[[], Figure | None]) -> str | None:
    """Draw a figure in our style, as SVG."""
    return (_save(plot, "svg", {"Date": None}) or b"").decode() or None


def as_pdf(plot: Callable[[], Figure | None]) -> bytes | None:
    """Draw a figure in our style, as PDF."""
    return _save(plot, "pdf", {"CreationDate": None})


def _save(plot: Callable[[], Figure | None], kind: str, metadata: dict[str, None]) -> bytes | None:
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # Of missing glyphs.
        if (figure := plot()) is None:
            return None
        figure.savefig(file := io.BytesIO(), format=kind, metadata=metadata)
    return file.getvalue()
