"""Grids of panels with margins in inches. Matplotlib's own layout would double a figure's time."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from provael.report.write.page import PLOT_COLUMN
from provael.report.write.templating import printable

LETTER = 0.072
"""About how wide one is, in inches."""
_LINE, _RIGHT, _BOTTOM = 0.17, 0.15, 0.5


def panels(
    titles: Sequence[str],
    columns: int,
    height: float,
    *,
    left: float = 0.6,
    key: Mapping[str, str] | None = None,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and one panel for each title, row by row.

    Each column has all its own labels, and is as wide as a phone, so a page can stack them.

    Args:
        height: That of a panel.
        key: Labels to write above each column, each in its colour.
    """
    columns, width = min(columns, len(titles)), PLOT_COLUMN - left - _RIGHT
    headings, legend = [_wrapped(title, width) for title in titles], _legend(key or {})
    head = 0.12 + _LINE * max(map(len, headings))
    above = _LINE * (legend[-1][1] + 1.5) if legend else 0
    rows = -(-len(titles) // columns)
    size = columns * PLOT_COLUMN, above + rows * (head + height + _BOTTOM)
    gaps = (left + _RIGHT) / width, (head + _BOTTOM) / height
    figure, cells = grid((rows, columns), size, left=left, top=above + head, gaps=gaps)
    for axes, heading in zip(cells.flat, headings, strict=False):
        axes.set_title("\n".join(heading), fontsize=9, y=1)
    for axes in cells.flat[len(titles) :]:
        axes.remove()
    for column in range(columns):
        for across, line, text, colour in legend:
            spot = column * PLOT_COLUMN + _RIGHT + across, size[1] - _LINE * (line + 1)
            figure.text(*spot, text, color=colour, transform=figure.dpi_scale_trans)
    return figure, list(cells.flat[: len(titles)])


def one_line(label: str) -> str:
    """Fit a label across a column. A long one loses its middle, since its end tells the dose."""
    text, half = printable(label), int((PLOT_COLUMN - 2 * _RIGHT) / LETTER) // 2
    return text if len(text) <= 2 * half else f"{text[:half]}…{text[-half:]}"


def _wrapped(text: str, width: float) -> list[str]:
    letters = int(width / LETTER)
    parts = (textwrap.wrap(printable(part), letters, max_lines=3) for part in text.split("\n"))
    return [line for part in parts for line in part]


def _legend(key: Mapping[str, str]) -> list[tuple[float, int, str, str]]:
    """Set the labels like words: return how far across each begins, its line, text and colour."""
    placed, across, line, width = [], 0.0, 0, PLOT_COLUMN - 2 * _RIGHT
    for label, colour in key.items():
        for text in _wrapped(label, width):
            if across and across + LETTER * len(text) > width:
                across, line = 0.0, line + 1
            placed.append((across, line, text, colour))
            across += LETTER * (len(text) + 3)
    return placed


def grid(
    shape: tuple[int, int],
    size: tuple[float, float],
    *,
    left: float,
    top: float,
    gaps: tuple[float, float],
    sharey: bool = False,
) -> tuple[Figure, Any]:
    """Return a figure, and its (rows, columns) array of axes.

    Args:
        size: The figure's width and height.
        gaps: The room between columns and between rows, as shares of a panel.
    """
    figure = Figure(figsize=size)
    width, height = size
    margins = {"left": left / width, "right": 1 - _RIGHT / width, "bottom": _BOTTOM / height}
    margins |= {"top": 1 - top / height, "wspace": gaps[0], "hspace": gaps[1]}
    return figure, figure.subplots(*shape, squeeze=False, sharey=sharey, gridspec_kw=margins)
