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
from provael.scoring.endpoints import TASK_FAILURE

_MOST_CURVES, _COLUMNS = 24, 3
_RETURN = ""
"""Stands for the return among the keys of rates. No endpoint can have this name."""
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
    endpoints = ({_RETURN: "return"} if statistics.leads_with_return else {}) | _titles(statistics)
    if not (curves and endpoints):
        return None
    floor = {0.0: arms[BENIGN]} if BENIGN in arms else {}
    drawn = [point.arm for _, curve in curves for point in curve.points]
    key = palette.key([*floor.values(), *(arms[name] for name in drawn)])
    key |= {"control (dashed)": palette.CONTROL} if control_of.keys() & drawn else {}
    cells = [(name, curve, endpoint) for name, curve in curves for endpoint in endpoints]
    titles = [f"{name}\n{endpoints[endpoint]}" for name, _, endpoint in cells]
    columns = len(endpoints) if len(endpoints) > 1 else _COLUMNS
    figure, panels = layout.panels(titles, columns, 1.0, key=key)
    for axes, (_, curve, endpoint) in zip(panels, cells, strict=True):
        own = {point.dose: arms[point.arm] for point in curve.points}
        controls = {p.dose: arms[control_of[p.arm]] for p in curve.points if p.arm in control_of}
        if controls:
            _line(axes, floor | controls, endpoint, color=palette.CONTROL, linestyle="--")
        _line(axes, floor | own, endpoint, color=palette.of(arms[curve.points[0].arm]))
        _line(axes, floor, endpoint, color=palette.BENIGN, zorder=3)
        if endpoint == TASK_FAILURE.rate_name and curve.half.value is not None:
            axes.axvline(curve.half.value, color="black", linewidth=0.8, linestyle=":")
        _mark_doses(axes, list(own), curve)
        if endpoint != _RETURN:
            axes.set(ylim=(-5, 105), yticks=(0, 50, 100))
    return figure


def profile(study: Study, statistics: Statistics) -> Figure | None:
    """The halving dose of each curve, on its own ladder."""
    return profiles([("", statistics.curves)])


def profiles(runs: Sequence[tuple[str, Mapping[str, Curve]]]) -> Figure | None:
    """The same for some labelled runs, side by side."""
    fitted = [(n, c) for _, curves in runs for n, c in curves.items() if not c.not_fitted]
    if not (names := list(dict(fitted))[:_MOST_CURVES]):
        return None
    colours = list(map(palette.run, range(len(runs)))) if len(runs) > 1 else ["black"]
    key = {label: colour for (label, _), colour in zip(runs, colours, strict=True) if label}
    figure, panels = layout.panels(names, _COLUMNS, 0.1 + 0.14 * len(runs), left=0.2, key=key)
    for name, axes in zip(names, panels, strict=True):
        for index, (_, curves) in enumerate(runs):
            if (curve := curves.get(name)) and not curve.not_fitted:
                _halving(axes, curve, index, colours[index])
        ladders = [curve for each, curve in fitted if each == name]
        _mark_doses(axes, sorted({p.dose for curve in ladders for p in curve.points}), ladders[0])
        axes.set_xlim(0, 1.02 * axes.get_xticks()[-1])
        axes.set(ylim=(len(runs) - 0.3, -0.7), yticks=())
        axes.spines.left.set_visible(False)
    return figure


def budget_curves(study: Study, statistics: Statistics) -> Figure | None:
    """One line for each set of arms that differ in their budget alone."""
    varied = {}
    for series in all_series(study.planned_arms):
        budgets = {arm.spec.budget: arm.name for arm in series.arms.values() if arm.spec.budget}
        if len(budgets) > 1:
            label = f"{series.name} ({next(iter(budgets))[1]})"
            varied[label] = {amount: statistics.arms[n] for (amount, _), n in budgets.items()}
    if not (varied and (endpoints := _titles(statistics))):
        return None
    key = {label: palette.run(index) for index, label in enumerate(varied)}
    figure, panels = layout.panels(list(endpoints.values()), len(endpoints), 1.8, key=key)
    amounts = sorted({amount for arms in varied.values() for amount in arms})
    for axes, endpoint in zip(panels, endpoints, strict=True):
        for label, arms in varied.items():
            _line(axes, arms, endpoint, color=key[label])
        axes.set(xscale="log", xlabel="budget", ylim=(-4, 104))
        axes.set_xticks(amounts, map(str, amounts))
        axes.minorticks_off()
    return figure


def _titles(statistics: Statistics) -> dict[str, str]:
    """Name each rate that was measured, by its key. Task success leads, as profiles are of it."""
    measured = sorted(statistics.measured.values(), key=lambda f: f.rate != TASK_FAILURE.rate_name)
    return {facts.rate: f"{facts.rate_title}, %" for facts in measured}


def _line(axes: Axes, arms: Mapping[Any, ArmStatistics], endpoint: str, **style: Any) -> None:
    known = {dose: found for dose in sorted(arms) if (found := _figure(arms[dose], endpoint))}
    values, lows, highs = ([each[i] for each in known.values()] for i in range(3))
    (line,) = axes.plot(list(known), values, marker="o", markersize=4, **style)
    axes.vlines(list(known), lows, highs, color=line.get_color(), alpha=0.5)


def _figure(arm: ArmStatistics, endpoint: str) -> tuple[float, float, float] | None:
    """Return a rate in percent, or the return, with the ends of its interval."""
    if endpoint != _RETURN:
        return formatting.points(rate) if (rate := arm.rates[endpoint]) else None
    if (mean := arm.mean_return) is None:
        return None
    span = mean.interval
    return (mean.mean, span.low, span.high) if span else (mean.mean, mean.mean, mean.mean)


def _halving(axes: Axes, curve: Curve, row: int, colour: str) -> None:
    half, top = curve.half, curve.top
    if curve.half_at_least is not None:
        ends = [curve.half_at_least, half.interval.high if half.interval else top]
        axes.plot(ends, [row, row], color=colour, linewidth=2, alpha=0.6)
    if half.value is None or (curve.half_at_least is not None and not half.interval):
        axes.plot(top, row, ">", color=colour, markersize=7, clip_on=False)
    if half.value is not None:
        axes.plot(half.value, row, "o", color=colour)


def _mark_doses(axes: Axes, doses: Sequence[float], curve: Curve) -> None:
    """Put a tick at 0 and at each dose, and say what they are of."""
    axes.set_xlabel(layout.one_line(formatting.dose_axis(curve)))
    positive = [dose for dose in doses if dose > 0]
    if positive and positive[-1] >= _WIDE_RANGE * positive[0]:
        axes.set_xscale("symlog", linthresh=positive[0], linscale=0.5)
    ticks = sorted({0, *doses})
    axes.set_xticks(ticks, [f"{tick:g}".replace("0.", ".", abs(tick) < 1) for tick in ticks])
    axes.minorticks_off()
    axes.tick_params(labelsize=8.5)
