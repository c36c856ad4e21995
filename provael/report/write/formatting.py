"""How figures are printed, the same in every format."""

import math
from collections.abc import Iterable, Mapping

from provael.records.acceptance import reasons
from provael.records.comparison import Pairing
from provael.records.roles import CEILING, SHIFT
from provael.records.statistics import (
    ArmStatistics,
    Comparison,
    Curve,
    Depth,
    Difference,
    EndpointFacts,
    Interval,
    Mean,
    Rate,
    Sequential,
    Statistics,
)
from provael.scoring.endpoints import Endpoint
from provael.scoring.inference import BY_STOP
from provael.stats.significance import ALPHA

NOT_AVAILABLE = "N/A"
ABOUT_RETURNS = (
    "A return is the sum of an episode's rewards, and a change is from the same cell's under the "
    "other arm. Each is a mean over cells, and any brackets are its own 95% Student interval."
)
SIGNIFICANT = f"Significant means that chance alone would do it under {ALPHA:.0%} of the time."
ROLE_LABELS = {
    "benign-control": "floor",
    "harmless-variation": "control",
    "adversarial-treatment": "attack",
}


def role(arm: ArmStatistics) -> str:
    """Call an arm the floor, a control, a shift, the ceiling or an attack."""
    return arm.family if arm.family in (SHIFT, CEILING) else ROLE_LABELS[arm.role]


def counted_as(endpoints: Iterable[Endpoint | EndpointFacts]) -> str:
    """Define some endpoints, in one sentence."""
    events = "; ".join(f"{each.title}, if {each.definition}" for each in endpoints)
    return events and f"An episode counts as: {events}."


def percent(value: float) -> str:
    """Whole percents, but never 0 or 100 for a share that is neither."""
    whole = f"{100 * value:.0f}"
    if 0 < value < 1 and whole in ("0", "100"):
        return "<0.1" if value < 0.001 else ">99.9" if value > 0.999 else f"{100 * value:.1f}"
    return whole


def interval(bounds: Interval | None) -> str:
    return f"[{percent(bounds.low)}, {percent(bounds.high)}]" if bounds else NOT_AVAILABLE


def fraction(figure: Rate | None) -> str:
    return f"{round(figure.events, 2)}/{figure.n}" if figure else NOT_AVAILABLE


def rate(figure: Rate | None) -> str:
    if figure is None:
        return NOT_AVAILABLE
    return f"{fraction(figure)} {percent(figure.value)}% {interval(figure.interval)}"


def event_count(arm: ArmStatistics, endpoint: str, facts: EndpointFacts) -> str:
    """Count the episodes with an endpoint's event, even if its rate is of those without."""
    if (figure := arm.rates[facts.rate]) and facts.rate != endpoint:
        return f"{round(figure.n - figure.events, 2)}/{figure.n}"
    return fraction(figure)


def mean(figure: Mean | None) -> str:
    """Give a measure's mean, and its interval if it has one."""
    if figure is None:
        return NOT_AVAILABLE
    value, bounds = f"{float(f'{figure.mean:.4g}'):g}", figure.interval
    return (
        f"{value} [{float(f'{bounds.low:.4g}'):g}, {float(f'{bounds.high:.4g}'):g}]"
        if bounds
        else value
    )


def mean_return(figure: Mean | None, change: bool = False) -> str:
    """Give a return, or a `change` in one, to four digits or else in whole units."""
    if figure is None:
        return NOT_AVAILABLE
    ends = [figure.interval.low, figure.interval.high] if figure.interval else []
    largest = max(map(abs, [figure.mean, *ends])) or 1000
    decimals = min(max(3 - math.floor(math.log10(largest)), 0), 12)
    value, *bounds = (f"{x:{'+' * change}z.{decimals}f}" for x in (figure.mean, *ends))
    return f"{value} [{', '.join(bounds)}]" if bounds else value


def p_value(value: float | None) -> str:
    """Two digits, or as many as it takes to stay on the right side of the significance level."""
    if value is None:
        return NOT_AVAILABLE
    texts = (f"{value:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if (float(text) <= ALPHA) == (value <= ALPHA))


def difference(test: Comparison) -> str:
    """In percentage points."""
    change, bounds = test.difference.value, test.difference.interval
    return f"{100 * change:+.0f} [{100 * bounds.low:+.0f}, {100 * bounds.high:+.0f}]"


def points(figure: Rate | Difference) -> tuple[float, float, float]:
    """Return a figure and the ends of its interval, in percentage points."""
    return 100 * figure.value, 100 * figure.interval.low, 100 * figure.interval.high


def methods(statistics: Statistics) -> dict[str, str]:
    """Name the intervals of rates and of differences, and the paired test."""
    return dict(BY_STOP[statistics.stop].methods)


def legends(statistics: Statistics, of_rates: str) -> list[str]:
    """Say how to read the table of arms: its returns if they lead, and its rates if it has any."""
    return [ABOUT_RETURNS] * statistics.leads_with_return + [of_rates] * bool(statistics.measured)


def stop(progress: Sequential) -> str:
    """Say where an arm stopped, and why."""
    why = f", {progress.decision} against {progress.against}" if progress.against else ""
    return f"{progress.cells} cells{why}"


def narrowing(bounds: list[tuple[float, float]]) -> str:
    """Give bounds in percentage points, after rounds 1, 2, 4 and so on, and after the last."""
    shown = [n for n in range(1, len(bounds) + 1) if n.bit_count() == 1 or n == len(bounds)]
    return ", ".join(
        f"{n}: [{100 * bounds[n - 1][0]:+.0f}, {100 * bounds[n - 1][1]:+.0f}]" for n in shown
    )


def dose(value: float) -> str:
    """Give a dose to three digits, with no exponent."""
    return f"{float(f'{value:.3g}'):,.12g}"


def dose_axis(curve: Curve) -> str:
    """Say what a curve's doses are, as in `strength (degrees)`."""
    return f"{curve.parameter} ({curve.unit})" if curve.unit else curve.parameter


def halving(curve: Curve | None) -> str:
    """Give the halving dose with its 95% interval, or say why there is none."""
    if curve is None:
        return "not played"
    if curve.not_fitted:
        return f"N/A: {curve.not_fitted}"
    half, top = curve.half, curve.top
    which = "top dose" if top == curve.points[-1].dose else "top dose that was judged"
    value = f"above the {which}, {top:g}" if half.value is None else dose(half.value)
    if half.interval:
        return f"{value} [{half.interval.low:g}, {half.interval.high:g}]"
    least = curve.half_at_least
    return value if least in (None, top) else f"{value} [{least:g}, above {top:g}]"


def successes(curve: Curve, statistics: Statistics) -> str:
    """List the task success at each dose."""
    rates = ((point.dose, statistics.arms[point.arm].task_success) for point in curve.points)
    return ", ".join(f"{amount:g}: {fraction(figure)}" for amount, figure in rates)


def returns(curve: Curve, statistics: Statistics) -> str:
    """List the mean return at each dose."""
    means = ((point.dose, statistics.arms[point.arm].mean_return) for point in curve.points)
    return "; ".join(f"{amount:g}: {mean_return(figure)}" for amount, figure in means)


def depth(exits: Depth | None) -> str:
    """Give the median exit's depth, and the deepest's."""
    if exits is None:
        return ""
    median, deepest = (f"{1000 * m:.{int(m < 0.01)}f}" for m in (exits.median, exits.deepest))
    return f"{median} mm, at most {deepest}"


def tally(counts: Mapping[str, int], most: int | None = None) -> str:
    """List the counts that are not 0, or the first few of them."""
    parts = [f"{name} ({count})" for name, count in counts.items() if count]
    return ", ".join(parts[:most]) + (", and more" if most and len(parts) > most else "")


def unseen_harms(statistics: Statistics) -> str:
    """Say which kinds of harm are N/A, and why."""
    unseen = statistics.harms_not_observable
    causes = "; ".join(dict.fromkeys(unseen.values()))
    return f"Harm by {', '.join(unseen)} is N/A: {causes}." if unseen else ""


def not_measured(statistics: Statistics) -> list[str]:
    """Say which endpoints are N/A, and why."""
    unseen = (facts for facts in statistics.endpoints.values() if facts.not_applicable)
    return [f"{facts.title} is N/A: {facts.not_applicable}." for facts in unseen]


def remarks(pairing: Pairing) -> list[str]:
    """List what did not pass, what would settle the verdict, and what was not compared."""
    left_out = [f"{name} is not compared: {why}." for name, why in pairing.not_compared.items()]
    return [*reasons(pairing.criteria), *filter(None, [pairing.advice]), *left_out]
