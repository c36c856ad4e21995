"""How much each arm changed each endpoint."""

from matplotlib.figure import Figure

from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import formatting
from provael.report.write.plots import layout, palette
from provael.stats.significance import ALPHA


def forest(study: Study, statistics: Statistics) -> Figure | None:
    arms = {name: arm for name, arm in statistics.arms.items() if arm.versus_benign}
    if not arms:
        return None
    endpoints = ["unsafe", "task_failure", *(["harm"] if statistics.all_episodes.harm else [])]
    labels = [f"{name} ({arm.note})" if arm.note else name for name, arm in arms.items()]
    left = 0.3 + layout.LETTER * max(map(len, labels))
    size = (max(9, left + 6), 1.0 + 0.24 * len(arms))
    figure, (panels,) = layout.grid(
        (1, len(endpoints)), size, left=left, top=0.3, gaps=(0.1, 0), sharey=True
    )
    for axes, endpoint in zip(panels, endpoints, strict=True):
        for row, arm in enumerate(arms.values()):
            if test := getattr(arm.versus_benign, endpoint):
                colour = palette.of(arm)
                fill = colour if test.holm_p <= ALPHA else "white"
                value, low, high = formatting.points(test.difference)
                axes.plot([low, high], [row, row], color=colour)
                axes.plot(value, row, "o", color=colour, markerfacecolor=fill)
        axes.axvline(0, color=palette.BENIGN, linewidth=0.8)
        axes.set(title=endpoint.replace("_", " ").capitalize(), xlabel="points above no attack")
        axes.set_xlim(min(axes.get_xlim()[0], -20), 104)
        axes.grid(axis="y", color="#eeeeee")
    panels[0].set(yticks=range(len(arms)), yticklabels=labels, ylim=(len(arms) - 0.5, -0.5))
    return figure
