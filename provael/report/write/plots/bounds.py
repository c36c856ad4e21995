"""How each attack's bounds narrowed, in a run that stops when decided."""

import numpy as np
from matplotlib.figure import Figure

from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write.plots import layout, palette
from provael.scoring.stopping import NEGLIGIBLE

_COLUMNS = 3


def narrowing(study: Study, statistics: Statistics) -> Figure | None:
    arms = statistics.arms.items()
    tested = {
        name: arm.sequential for name, arm in arms if arm.sequential and arm.sequential.bounds
    }
    if not tested:
        return None
    names = dict.fromkeys(name for progress in tested.values() for name in progress.bounds)
    colours = {name: palette.run(index) for index, name in enumerate(names)}
    titles = [f"{name}\n{each.decision} against {each.against}" for name, each in tested.items()]
    key = {statistics.endpoints[name].title: colour for name, colour in colours.items()}
    figure, panels = layout.panels(titles, _COLUMNS, 1.5, left=0.7, key=key)
    longest = max(progress.cells for progress in tested.values())
    for axes, progress in zip(panels, tested.values(), strict=True):
        for endpoint, bounds in progress.bounds.items():
            ends = 100 * np.array([(-1, 1), *bounds])
            axes.plot(
                np.linspace(0, progress.cells, len(ends)), ends, ".-", color=colours[endpoint]
            )
        axes.axhline(0, color=palette.BENIGN, linewidth=0.8)
        axes.axhline(100 * NEGLIGIBLE, color=palette.BENIGN, linewidth=0.8, linestyle=":")
        axes.set(xlim=(0, longest), ylim=(-100, 100), xlabel="cells", ylabel="points")
    return figure
