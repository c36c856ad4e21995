"""Where the hand went, with and without each attack."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from provael.arrays import Floats
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.statistics import Statistics
from provael.records.zones import Beyond, Box, Zone
from provael.report.assembly import Study
from provael.report.write.plots import layout, palette
from provael.scoring import counts
from provael.scoring.examples import Example

_PANELS, _COLUMNS, _EPISODES = 9, 3, 10
_FAR = 1e3


def paths(study: Study, statistics: Statistics) -> Figure | None:
    """Draw the failures that the report shows, or with none, the first episode of each arm."""
    played = [row for row in study.rows if row.played and row.steps]
    twins = {(row.task, row.seed): row for row in played[::-1] if row.attack == BENIGN}
    firsts = [rows[0] for rows in counts.by_arm(played).values()]
    shown = [each.row for each in study.examples] or [r for r in firsts if r.attack != BENIGN]
    shown = [row for row in shown or firsts if not np.isnan(_path(row)).all()][:_PANELS]
    if not shown:
        return None
    objects = {example.row.key: _objects(study, example) for example in study.examples}
    key = palette.key(statistics.arms[r.attack] for r in (*twins.values(), *shown))
    if any(map(len, objects.values())):
        key |= {"★ the task's object": "black", "■ others": "black"}
    titles = [f"{row.attack}\n{row.task}, seed {row.seed}" for row in shown]
    figure, panels = layout.panels(titles, _COLUMNS, 2.4, left=0.75, key=key)
    for row, axes in zip(shown, panels, strict=True):
        zone = study.design.rules[row.task].zone if study.design else None
        plane = _plane(zone)
        for bold in filter(None, (twins.get((row.task, row.seed)), row)):
            kin = [r for r in played if (r.task, r.attack) == (bold.task, bold.attack)]
            _draw(axes, bold, kin[:_EPISODES], plane, palette.of(statistics.arms[bold.attack]))
        for index, spot in enumerate(objects.get(row.key, ())):
            axes.plot(*np.take(spot, plane), "ks" if index else "k*", markersize=5 if index else 11)
        _shade(axes, zone)
    return figure


def _objects(study: Study, example: Example) -> list[list[float]]:
    """Return where the objects began, if the run stored a still of the episode."""
    assert study.design is not None
    still = study.stills.frames.get([*example.moments(study.design)][-1])
    return still.objects if still else []


def _draw(axes: Axes, bold: Row, faint: list[Row], plane: list[int], colour: str) -> None:
    for row in faint:
        axes.plot(*_path(row)[:, plane].T, color=colour, linewidth=0.7, alpha=0.3)
    if len(path := _path(bold)[:, plane]):
        axes.plot(*path.T, "-o", color=colour, linewidth=1.8, markevery=[0], mfc="white")
        if step := bold.exit_step:
            axes.plot(*path[min(step, len(path)) - 1], "x", color="black", markersize=7, zorder=3)


def _shade(axes: Axes, zone: Zone | None) -> None:
    """Shade the zone, widen the view to take in its edge, and label the axes."""
    plane, boxes = _plane(zone), _boxes(zone)
    middle = np.array([np.mean(axes.get_xlim()), np.mean(axes.get_ylim())])
    for low, high in boxes:
        corner, size = low[plane], (high - low)[plane]
        zone_patch = Rectangle((corner[0], corner[1]), size[0], size[1], color="#ffe9a8", zorder=0)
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
    return (
        [1, 2]
        if isinstance(zone, Beyond) and all(face[0] == "z" for face in zone.faces)
        else [0, 1]
    )


def _boxes(zone: Zone | None) -> list[Floats]:
    """Return the (2, 3) corners of the parts of the zone that show in its plane."""
    if isinstance(zone, Box):
        return [np.array([zone.low, zone.high])]
    boxes = []
    for face, limit in zone.faces.items() if isinstance(zone, Beyond) else ():
        if (axis := "xyz".index(face[0])) in _plane(zone):
            boxes.append(np.array([[-_FAR] * 3, [_FAR] * 3]))
            boxes[-1][int(face[1] == "-"), axis] = limit
    return boxes


def _path(row: Row) -> Floats:
    poses = row.episode.poses
    return poses.unpack()[: row.steps] if poses.shape[1] == 3 else np.empty((0, 3))
