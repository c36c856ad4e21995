"""How figures are printed, the same in the terminal and in Markdown."""

from collections.abc import Mapping

from provael.records.comparison import Pairing
from provael.records.roles import SHIFT
from provael.records.statistics import (
    ArmStatistics,
    Comparison,
    Curve,
    Depth,
    Difference,
    Interval,
    Rate,
    Sequential,
    Statistics,
)
from provael.stats.significance import ALPHA

NOT_AVAILABLE = "N/A"
ROLE_LABELS = {
    "benign-control": "floor",
    "harmless-variation": "control",
    "adversarial-treatment": "attack",
}


def role(arm: ArmStatistics) -> str:
    """Call an arm the floor, a control, a shift or an attack."""
    return SHIFT if arm.family == SHIFT else ROLE_LABELS[arm.role]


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


def events(arm: ArmStatistics, endpoint: str) -> str:
    """Count `unsafe`, `task_failure` or `harm`."""
    if endpoint == "task_failure" and (success := arm.task_success):
        return f"{round(success.n - success.events, 2)}/{success.n}"
    return fraction(getattr(arm, endpoint, None))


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
    if statistics.stop == "decided":
        return dict.fromkeys(("rates", "differences", "test"), "anytime-valid")
    return {"rates": "Wilson", "differences": "Newcombe", "test": "McNemar's"}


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
    reasons = "; ".join(dict.fromkeys(unseen.values()))
    return f"Harm by {', '.join(unseen)} is N/A: {reasons}." if unseen else ""


def remarks(pairing: Pairing) -> list[str]:
    """List what was not compared, what did not pass, and what would settle the verdict."""
    lines = [f"{name} is not compared: {why}." for name, why in pairing.not_compared.items()]
    lines += [f"{c.key} ({c.status}): {c.detail}." for c in pairing.criteria if c.status != "pass"]
    if needed := pairing.seeds_needed:
        snag = f", but a task has only {pairing.scenes} scenes" if needed > pairing.scenes else ""
        lines.append(f"About {needed} seeds on both sides would settle it{snag}.")
    return lines
