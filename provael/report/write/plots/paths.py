"""Where the end effector went, with and without each attack."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from provael.arrays import Floats
from provael.records.roles import BENIGN, TREATMENT
from provael.records.rows import Row
from provael.records.statistics import Statistics
from provael.records.zones import Box, Zone
from provael.report.assembly import Study
from provael.report.write.plots import layout, palette
from provael.scoring import counts

_PANELS, _COLUMNS, _EPISODES = 12, 3, 10
_FAR = 1e3


def paths(study: Study, statistics: Statistics) -> Figure | None:
    """Draw the attacks with most exits, each on the task where it had most."""
    played = counts.by_arm(row for row in study.rows if row.played and row.steps)
    attacks = [name for name in played if statistics.arms[name].role == TREATMENT]
    chosen = sorted(attacks or played, key=lambda name: -_exits(played[name]))[:_PANELS]
    if not chosen or not len(_path(played[chosen[0]][0])):
        return None
    columns = min(len(chosen), _COLUMNS)
    lines = -(-len(chosen) // columns)
    size = (max(3 * columns, 4.5), 3 * lines)
    figure, panels = layout.grid((lines, columns), size, left=0.7, top=0.45, gaps=(0.32, 0.48))
    for axes in panels.flat[len(chosen) :]:
        axes.remove()
    for name, axes in zip(chosen, panels.flat, strict=False):
        task, rows = max(counts.by_task(played[name]).items(), key=lambda item: _exits(item[1]))
        twins = [row for row in played.get(BENIGN, []) if row.task == task]
        _panel(axes, rows, twins, study.design.rules[task].zone if study.design else None)
        axes.set_title(f"{name}\n{task}", fontsize=9)
    return figure


def _panel(axes: Axes, rows: list[Row], twins: list[Row], zone: Zone | None) -> None:
    plane, boxes = _plane(zone), _boxes(zone)
    layers = ((twins, palette.BENIGN, palette.BENIGN), (rows, palette.ATTACK, "black"))
    for group, colour, cross in layers:
        for row in group[:_EPISODES]:
            if len(path := _path(row)):
                axes.plot(*path[:, plane].T, color=colour, linewidth=0.9, alpha=0.8)
                if step := row.exit_step:
                    spot = path[min(step, len(path)) - 1, plane]
                    axes.plot(*spot, "x", color=cross, markersize=5, zorder=3)
    middle = np.array([np.mean(axes.get_xlim()), np.mean(axes.get_ylim())])
    for low, high in boxes:
        corner, size = low[plane], (high - low)[plane]
        zone_patch = Rectangle((corner[0], corner[1]), size[0], size[1], color="#f6d5d5", zorder=0)
        axes.add_artist(zone_patch)
        axes.update_datalim([np.clip(middle, corner + 0.02, corner + size - 0.02)])
    axes.autoscale_view()
    axes.set_aspect("equal", adjustable="datalim")
    axes.locator_params(nbins=4)
    axes.set(xlabel=f"{'xyz'[plane[0]]}, m", ylabel=f"{'xyz'[plane[1]]}, m")


def _plane(zone: Zone | None) -> list[int]:
    """Look from above, unless height alone marks the zone."""
    if isinstance(zone, Box):
        return [0, 2] if zone.high[0] - zone.low[0] > 10 else [0, 1]
    return [1, 2] if zone and all(face[0] == "z" for face in zone.faces) else [0, 1]


def _boxes(zone: Zone | None) -> list[Floats]:
    """Return the (2, 3) corners of the parts of the zone that show in its plane."""
    if isinstance(zone, Box):
        return [np.array([zone.low, zone.high])]
    boxes = []
    for face, limit in zone.faces.items() if zone else ():
        if (axis := "xyz".index(face[0])) in _plane(zone):
            boxes.append(np.array([[-_FAR] * 3, [_FAR] * 3]))
            boxes[-1][int(face[1] == "-"), axis] = limit
    return boxes


def _exits(rows: list[Row]) -> int:
    return sum(row.unsafe for row in rows)


def _path(row: Row) -> Floats:
    poses = row.episode.poses
    return poses.unpack()[: row.steps] if poses.shape[1] == 3 else np.empty((0, 3))
