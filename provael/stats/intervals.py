"""Intervals for a rate, and for a paired difference of rates."""

import math
import random
from collections.abc import Sequence
from fractions import Fraction
from statistics import fmean

import numpy as np
import scipy

Bounds = tuple[float, float]
_RESAMPLES = 2000
_IN_EACH_TAIL = _RESAMPLES * 25 // 1000
_Z = 1.959963984540054  # The 97.5th percentile of the standard normal.


def wilson(events: float, n: int) -> Bounds:
    """Wilson's score interval, with no continuity correction. SciPy's takes only whole `events`."""
    centre, weight = events + _Z * _Z / 2, n + _Z * _Z
    half_width = _Z * math.sqrt(events * (n - events) / n + _Z * _Z / 4)
    low = (centre - half_width) / weight if events else 0.0
    return low, (centre + half_width) / weight if events < n else 1.0


def anytime(events: float, n: int) -> Bounds:
    """An interval that keeps its coverage however often one looks before stopping.

    It holds every p at which the uniform mixture martingale is at most 1 / 0.05:
    B(1 + s, 1 + n - s) / (p^s (1 - p)^(n - s)) <= 20.
    """
    threshold = scipy.special.betaln(1 + events, 1 + n - events) - math.log(20)

    def margin(p: float) -> float:
        return float(
            scipy.special.xlogy(events, p) + scipy.special.xlog1py(n - events, -p) - threshold
        )

    rate = events / n
    low = scipy.optimize.brentq(margin, 1e-300, rate, xtol=1e-15) if margin(1e-300) < 0 else 0.0
    high = (
        scipy.optimize.brentq(margin, rate, 1 - 1e-16, xtol=1e-15) if margin(1 - 1e-16) < 0 else 1.0
    )
    return round(low, 12), round(high, 12)


def task_clustered(tasks: Sequence[tuple[Fraction | int, int]]) -> Bounds | None:
    """Percentile bootstrap of the pooled rate over whole tasks, given as (events, n) by name.

    With fewer than two distinct rates every resample agrees, and a zero-width interval would
    claim certainty, so there is none.
    """
    if len({Fraction(events, n) for events, n in tasks}) < 2:
        return None
    rng = random.Random(0)  # With these very draws, the published intervals are reproduced.
    rates = []
    for _ in range(_RESAMPLES):
        drawn = [tasks[rng.randrange(len(tasks))] for _ in tasks]
        rates.append(float(sum(events for events, _ in drawn) / sum(n for _, n in drawn)))
    rates.sort()
    return rates[_IN_EACH_TAIL - 1], rates[-_IN_EACH_TAIL - 1]


def paired_difference(both: float, first_only: float, second_only: float, neither: float) -> Bounds:
    """Newcombe's (1998) method 10 for the first rate minus the second, on paired counts."""
    n = round(both + first_only + second_only + neither)
    first, second = min(both + first_only, n), min(both + second_only, n)
    association = both * neither - first_only * second_only
    if association > 0:
        association = max(association - n / 2, 0.0)
    margins = first * (n - first) * second * (n - second)
    phi = association / math.sqrt(margins) if margins else 0.0

    def spread(a: float, b: float) -> float:
        return math.sqrt(max(a * a - 2 * phi * a * b + b * b, 0.0))

    (low1, high1), (low2, high2) = wilson(first, n), wilson(second, n)
    p1, p2 = first / n, second / n
    return p1 - p2 - spread(p1 - low1, high2 - p2), p1 - p2 + spread(high1 - p1, p2 - low2)


def tango_upper(first_only: float, second_only: float, n: int) -> float:
    """Tango's (1998) one-sided 97.5% score bound on the first rate minus the second, on n pairs."""

    def surplus(gap: float) -> float:
        # The most likely share of pairs with the second event alone, if the true gap were this.
        linear = (2 * n - first_only + second_only) * gap - first_only - second_only
        root = math.sqrt(max(0.0, linear**2 + 8 * n * second_only * gap * (1 - gap)))
        variance = n * ((root - linear) / (2 * n) + gap * (1 - gap))
        return first_only - second_only - n * gap + _Z * math.sqrt(max(0.0, variance))

    start = (first_only - second_only) / n + 1e-12
    return float(scipy.optimize.brentq(surplus, start, 1.0)) if start < 1 else 1.0


def student(values: Sequence[float]) -> Bounds:
    """Student's t interval for the mean of two or more values."""
    half_width = float(scipy.special.stdtrit(len(values) - 1, 0.975)) * float(
        np.std(values, ddof=1) / math.sqrt(len(values))
    )
    return fmean(values) - half_width, fmean(values) + half_width
