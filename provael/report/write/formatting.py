"""How figures are printed, the same in the terminal and in Markdown."""

from provael.records.statistics import Comparison, Interval, Rate
from provael.stats.significance import ALPHA

NOT_AVAILABLE = "N/A"
ROLE_LABELS = {
    "benign-control": "floor",
    "harmless-variation": "control",
    "adversarial-treatment": "attack",
}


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
