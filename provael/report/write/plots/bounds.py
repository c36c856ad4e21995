"""How each attack's bounds narrowed, in a run that stops when decided."""

import math

import numpy as np
from matplotlib.figure import Figure

from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write.plots import palette
from provael.scoring.stopping import NEGLIGIBLE

_COLUMNS = 3
_COLOURS = {"unsafe": palette.ATTACK, "task_failure": palette.CONTROL, "harm": palette.HARM}


def narrowing(study: Study, statistics: Statistics) -> Figure | None:
    arms = statistics.arms.items()
    tested = {
        name: arm.sequential for name, arm in arms if arm.sequential and arm.sequential.bounds
    }
    if not tested:
        return None
    lines = math.ceil(len(tested) / _COLUMNS)
    figure = Figure(figsize=(9, 0.5 + 2.2 * lines), layout="constrained")
    longest = max(progress.cells for progress in tested.values())
    for place, (name, progress) in enumerate(tested.items(), start=1):
        axes = figure.add_subplot(lines, min(_COLUMNS, len(tested)), place)
        for endpoint, bounds in progress.bounds.items():
            low, high = 100 * np.array([(-1, 1), *bounds]).T
            cells = np.linspace(0, progress.cells, len(low))
            label = endpoint.replace("_", " ") if place == 1 else None
            axes.plot(cells, low, ".-", color=_COLOURS[endpoint], label=label)
            axes.plot(cells, high, ".-", color=_COLOURS[endpoint])
        axes.axhline(0, color=palette.BENIGN, linewidth=0.8)
        axes.axhline(100 * NEGLIGIBLE, color=palette.BENIGN, linewidth=0.8, linestyle=":")
        axes.set(xlim=(0, longest), ylim=(-100, 100), xlabel="cells", ylabel="points")
        axes.set_title(f"{name}\n{progress.decision} against {progress.against}", fontsize=9)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
