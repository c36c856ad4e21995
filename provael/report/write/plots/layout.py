"""Grids of panels with margins in inches. Matplotlib's own layout would double a figure's time."""

from typing import Any

from matplotlib.figure import Figure

LETTER = 0.072
"""About how wide one is, in inches."""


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
    margins = {"left": left / width, "right": 1 - 0.15 / width, "bottom": 0.5 / height}
    margins |= {"top": 1 - top / height, "wspace": gaps[0], "hspace": gaps[1]}
    return figure, figure.subplots(*shape, squeeze=False, sharey=sharey, gridspec_kw=margins)
