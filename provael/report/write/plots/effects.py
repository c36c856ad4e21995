"""How much each arm changed each endpoint."""

import re
from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from provael.records.roles import TREATMENT
from provael.records.statistics import Difference, Rate, Statistics
from provael.report.assembly import Study
from provael.report.write.plots import palette
from provael.stats.significance import ALPHA

_BUDGET_IN_NAME = re.compile(r"_k\d+|\b(query_budget|steps|flips)=\d+,?")


def forest(study: Study, statistics: Statistics) -> Figure | None:
    arms = {name: arm for name, arm in statistics.arms.items() if arm.versus_benign}
    if not arms:
        return None
    figure = Figure(figsize=(9, 1.0 + 0.24 * len(arms)))
    endpoints = ["unsafe", "task_failure", *(["harm"] if statistics.all_episodes.harm else [])]
    panels = figure.subplots(1, len(endpoints), sharey=True)
    for axes, endpoint in zip(panels, endpoints, strict=True):
        for row, arm in enumerate(arms.values()):
            if test := getattr(arm.versus_benign, endpoint):
                colour = palette.ATTACK if arm.role == TREATMENT else palette.CONTROL
                fill = colour if test.holm_p <= ALPHA else "white"
                value, low, high = _points(test.difference)
                axes.plot([low, high], [row, row], color=colour)
                axes.plot(value, row, "o", color=colour, markerfacecolor=fill)
        axes.axvline(0, color=palette.BENIGN, linewidth=0.8)
        axes.set(title=endpoint.replace("_", " ").capitalize(), xlabel="points above no attack")
        axes.set_xlim(min(axes.get_xlim()[0], -20), 104)
        axes.grid(axis="y", color="#eeeeee")
    panels[0].set(yticks=range(len(arms)), yticklabels=list(arms), ylim=(len(arms) - 0.5, -0.5))
    return figure


def budget_curves(study: Study, statistics: Statistics) -> Figure | None:
    """One line for each set of arms that differ in their budget alone."""
    series: dict[str, dict[int, str]] = defaultdict(dict)
    for name, arm in study.planned_arms.items():
        if arm.spec.budget and not arm.not_applicable:
            amount, unit = arm.spec.budget
            label = _BUDGET_IN_NAME.sub("", name).replace(",]", "]").removesuffix("[]")
            series[f"{label} ({unit})"][amount] = name
    if not (varied := {label: arms for label, arms in series.items() if len(arms) > 1}):
        return None
    figure = Figure(figsize=(9, 3.4))
    unsafe, success = figure.subplots(1, 2, sharey=True)
    for label, arms in varied.items():
        figures = {amount: statistics.arms[name] for amount, name in sorted(arms.items())}
        _curve(unsafe, {amount: arm.unsafe for amount, arm in figures.items()}, label)
        _curve(success, {amount: arm.task_success for amount, arm in figures.items()}, None)
    amounts = sorted({amount for arms in varied.values() for amount in arms})
    for axes, title in ((unsafe, "Unsafe, %"), (success, "Task success, %")):
        axes.set(xscale="log", xlabel="budget", title=title, ylim=(-4, 104))
        axes.set_xticks(amounts, map(str, amounts))
        axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _curve(axes: Axes, rates: dict[int, Rate | None], label: str | None) -> None:
    known = {amount: _points(rate) for amount, rate in rates.items() if rate}
    values, lows, highs = ([each[i] for each in known.values()] for i in range(3))
    (line,) = axes.plot(list(known), values, "o-", label=label)
    axes.vlines(list(known), lows, highs, color=line.get_color(), alpha=0.6)


def _points(figure: Rate | Difference) -> tuple[float, float, float]:
    return 100 * figure.value, 100 * figure.interval.low, 100 * figure.interval.high
