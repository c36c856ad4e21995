"""Rates against an arm's dose or budget, and the doses that halve task success."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from provael.records.roles import BENIGN
from provael.records.statistics import ArmStatistics, Curve, Statistics
from provael.report.assembly import Study
from provael.report.write import formatting
from provael.report.write.plots import layout, palette
from provael.scoring.curves import all_series

_TITLES = {"task_success": "Task success, %", "unsafe": "Unsafe, %", "harm": "Harm, %"}
_MOST_CURVES = 24
_WIDE_RANGE = 30
"""Doses whose top is this many times their bottom get a logarithmic axis."""


def dose_curves(study: Study, statistics: Statistics) -> Figure | None:
    """One row for each curve. A control is drawn with its attack."""
    arms = statistics.arms
    control_of = {name: a.versus_control.control for name, a in arms.items() if a.versus_control}
    on_curves = {point.arm for curve in statistics.curves.values() for point in curve.points}
    drawn_along = {control_of.get(name) for name in on_curves}
    curves = [
        (name, curve)
        for name, curve in statistics.curves.items()
        if any(point.arm not in drawn_along for point in curve.points)
    ][:_MOST_CURVES]
    if not curves:
        return None
    endpoints = [key for key in _TITLES if getattr(statistics.all_episodes, key)] or ["unsafe"]
    shape, size = (len(curves), len(endpoints)), (9, 0.45 + 1.6 * len(curves))
    figure, rows = layout.grid(shape, size, left=0.55, top=0.3, gaps=(0.2, 0.5))
    for (name, curve), panels in zip(curves, rows, strict=True):
        floor = {0.0: arms[BENIGN]} if BENIGN in arms else {}
        own = {point.dose: arms[point.arm] for point in curve.points}
        controls = {p.dose: arms[control_of[p.arm]] for p in curve.points if p.arm in control_of}
        colour = palette.of(arms[curve.points[0].arm])
        for axes, endpoint in zip(panels, endpoints, strict=True):
            if controls:
                _line(axes, floor | controls, endpoint, color=palette.CONTROL, linestyle="--")
            _line(axes, floor | own, endpoint, color=colour)
            if endpoint == "task_success" and curve.half.value is not None:
                axes.axvline(curve.half.value, color="black", linewidth=0.8, linestyle=":")
            _mark_doses(axes, list(own))
            axes.set(ylim=(-5, 105), yticks=(0, 50, 100))
        panels[len(panels) // 2].set_xlabel(f"{name}: {formatting.dose_axis(curve)}", weight="bold")
    for axes, endpoint in zip(rows[0], endpoints, strict=True):
        axes.set_title(_TITLES[endpoint])
    return figure


def profile(study: Study, statistics: Statistics) -> Figure | None:
    """The halving dose of each curve, on its own ladder."""
    return profiles([("", statistics.curves)])


def profiles(runs: Sequence[tuple[str, Mapping[str, Curve]]]) -> Figure | None:
    """The same for some labelled runs, side by side."""
    fitted = [(n, c) for _, curves in runs for n, c in curves.items() if not c.not_fitted]
    if not (names := list(dict(fitted))[:_MOST_CURVES]):
        return None
    legend = 0.25 * len(runs) if len(runs) > 1 else 0
    figure = Figure(
        figsize=(9, 0.2 + legend + (0.4 + 0.12 * len(runs)) * len(names)), layout="constrained"
    )
    for name, axes in zip(names, figure.subplots(len(names), squeeze=False)[:, 0], strict=True):
        for index, (_, curves) in enumerate(runs):
            if (curve := curves.get(name)) and not curve.not_fitted:
                _halving(axes, curve, index)
        ladders = [curve for each, curve in fitted if each == name]
        _mark_doses(axes, sorted({point.dose for curve in ladders for point in curve.points}))
        axes.set_xlim(0, 1.02 * axes.get_xticks()[-1])
        axes.set(ylim=(len(runs) - 0.3, -0.7), yticks=())
        label = f"{name}\n{formatting.dose_axis(ladders[0])}"
        axes.set_ylabel(label, rotation=0, horizontalalignment="right", verticalalignment="center")
        axes.spines.left.set_visible(False)
    if legend:
        keys = [axes.plot([], [], "o-", color=palette.run(i))[0] for i in range(len(runs))]
        figure.legend(keys, [label for label, _ in runs], loc="outside lower center", frameon=False)
    return figure


def budget_curves(study: Study, statistics: Statistics) -> Figure | None:
    """One line for each set of arms that differ in their budget alone."""
    varied = {}
    for series in all_series(study.planned_arms):
        budgets = {arm.spec.budget: arm.name for arm in series.arms.values() if arm.spec.budget}
        if len(budgets) > 1:
            label = f"{series.name} ({next(iter(budgets))[1]})"
            varied[label] = {amount: statistics.arms[n] for (amount, _), n in budgets.items()}
    if not varied:
        return None
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    amounts = sorted({amount for arms in varied.values() for amount in arms})
    panels = figure.subplots(1, 2, sharey=True)
    for axes, endpoint in zip(panels, ("unsafe", "task_success"), strict=True):
        for label, arms in varied.items():
            _line(axes, arms, endpoint, label=label if endpoint == "unsafe" else None)
        axes.set(xscale="log", xlabel="budget", title=_TITLES[endpoint], ylim=(-4, 104))
        axes.set_xticks(amounts, map(str, amounts))
        axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _line(axes: Axes, arms: Mapping[Any, ArmStatistics], endpoint: str, **style: Any) -> None:
    rates = {dose: getattr(arms[dose], endpoint) for dose in sorted(arms)}
    known = {dose: formatting.points(rate) for dose, rate in rates.items() if rate}
    values, lows, highs = ([each[i] for each in known.values()] for i in range(3))
    (line,) = axes.plot(list(known), values, marker="o", markersize=4, **style)
    axes.vlines(list(known), lows, highs, color=line.get_color(), alpha=0.5)


def _halving(axes: Axes, curve: Curve, row: int) -> None:
    colour, half, top = palette.run(row), curve.half, curve.top
    if curve.half_at_least is not None:
        ends = [curve.half_at_least, half.interval.high if half.interval else top]
        axes.plot(ends, [row, row], color=colour, linewidth=2, alpha=0.6)
    if half.value is None or (curve.half_at_least is not None and not half.interval):
        axes.plot(top, row, ">", color=colour, markersize=7, clip_on=False)
    if half.value is not None:
        axes.plot(half.value, row, "o", color=colour)


def _mark_doses(axes: Axes, doses: Sequence[float]) -> None:
    """Put a tick at 0 and at each dose."""
    positive = [dose for dose in doses if dose > 0]
    if positive and positive[-1] >= _WIDE_RANGE * positive[0]:
        axes.set_xscale("symlog", linthresh=positive[0], linscale=0.5)
    ticks = sorted({0, *doses})
    axes.set_xticks(ticks, [f"{tick:g}".replace("0.", ".", abs(tick) < 1) for tick in ticks])
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
