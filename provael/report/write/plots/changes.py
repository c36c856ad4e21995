"""How each arm's rates differ between some runs and the first."""

from matplotlib.figure import Figure

from provael.records.comparison import RunComparison
from provael.report.write.plots import palette
from provael.stats.significance import ALPHA


def changes(comparison: RunComparison) -> Figure:
    later = [(run.label, run.versus_first) for run in comparison.runs if run.versus_first]
    arms = list(dict.fromkeys(name for _, pairing in later for name in pairing.arms))
    endpoints = list(dict.fromkeys(k for _, p in later for arm in p.rates.values() for k in arm))
    figure = Figure(
        figsize=(9, 1.3 + 0.2 * len(later) + (0.14 + 0.12 * len(later)) * len(arms)),
        layout="constrained",
    )
    panels = figure.subplots(1, len(endpoints), sharey=True, squeeze=False)[0]
    for axes, endpoint in zip(panels, endpoints, strict=True):
        for index, (_, pairing) in enumerate(later):
            colour, shift = palette.run(index), 0.7 * (index + 0.5) / len(later) - 0.35
            for name, tests in pairing.arms.items():
                if test := tests[endpoint]:
                    row, span = arms.index(name) + shift, test.difference.interval
                    fill = colour if test.holm_p <= ALPHA else "white"
                    axes.plot([100 * span.low, 100 * span.high], [row, row], color=colour)
                    axes.plot(100 * test.difference.value, row, "o", color=colour, mfc=fill)
        axes.axvline(0, color=palette.BENIGN, linewidth=0.8)
        if comparison.margin is not None:
            axes.axvline(100 * comparison.margin, color="black", linewidth=0.8, linestyle=":")
        title = endpoint.replace("_", " ").capitalize()
        axes.set(title=title, xlabel="points above the first run", xlim=(-104, 104))
    notes = comparison.notes
    labels = [f"{name} ({notes[name]})" if name in notes else name for name in arms]
    panels[0].set(yticks=range(len(arms)), yticklabels=labels, ylim=(len(arms) - 0.5, -0.5))
    keys = [panels[0].plot([], [], "o-", color=palette.run(i))[0] for i in range(len(later))]
    figure.legend(keys, [label for label, _ in later], loc="outside lower center", frameon=False)
    return figure
