"""How much each arm changed each endpoint."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from provael.records.statistics import Comparison, Statistics
from provael.report.assembly import Study
from provael.report.write import formatting
from provael.report.write.plots import layout, palette
from provael.stats.significance import ALPHA

Bars = Sequence[tuple[str, Mapping[str, Comparison | None]]]
"""The bars under one label: each one's colour, and its test on each endpoint."""


def forest(study: Study, statistics: Statistics) -> Figure | None:
    arms = {name: arm for name, arm in statistics.arms.items() if arm.versus_benign}
    rows = {
        f"{name} ({arm.note})" if arm.note else name: [(palette.of(arm), versus.tests)]
        for name, arm in arms.items()
        if (versus := arm.versus_benign)
    }
    titles = {name: facts.title for name, facts in statistics.measured.items()}
    return differences(rows, titles, "no attack", palette.key(arms.values()))


def differences(
    rows: Mapping[str, Bars],
    titles: Mapping[str, str],
    base: str,
    key: Mapping[str, str],
    margin: float | None = None,
) -> Figure | None:
    """Draw a panel for each endpoint in `titles`, with each row's differences from `base`."""
    if not (rows and titles):
        return None
    lines = sum(1.4 + len(bars) for bars in rows.values())
    figure, panels = layout.panels([*titles.values()], len(titles), 0.14 * lines, left=0.2, key=key)
    for axes, endpoint in zip(panels, titles, strict=True):
        line, least = 0.0, -10.0
        for label, bars in rows.items():
            if not any(tests.get(endpoint) for _, tests in bars):
                continue
            across = axes.get_yaxis_transform()
            axes.text(0, line + 0.9, layout.one_line(label), fontsize=8.5, transform=across)
            for place, (colour, tests) in enumerate(bars):
                if test := tests.get(endpoint):
                    (value, low, high), at = formatting.points(test.difference), line + 1.6 + place
                    fill, least = colour if test.holm_p <= ALPHA else "white", min(least, low - 4)
                    axes.plot([low, high], [at, at], color=colour)
                    axes.plot(value, at, "o", color=colour, markerfacecolor=fill, markersize=5)
            line += 1.4 + len(bars)
        axes.axvline(0, color="#cccccc", linewidth=0.8, zorder=0)
        if margin is not None:
            axes.axvline(100 * margin, color=palette.BENIGN, linewidth=0.8, linestyle=":", zorder=0)
        axes.set(xlim=(least, 104), ylim=(lines, 0), yticks=())
        axes.set_xlabel(f"percentage points above {base}")
        axes.spines.left.set_visible(False)
    return figure
