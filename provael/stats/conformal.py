"""Split conformal thresholds: which of n benign scores a new one exceeds only rarely."""

import math
from fractions import Fraction

CONFIDENCE = 0.95


def least_episodes(target: float, confident: bool = False) -> int:
    """The smallest n for which `rank` has an answer: 99 for 0.01, or 299 if `confident`."""
    if confident:
        return math.ceil(math.log1p(-CONFIDENCE) / math.log1p(-target))
    return math.ceil(1 / Fraction(str(target))) - 1


def rank(n: int, target: float, confident: bool = False) -> int:
    """Return k such that a new score exceeds the k-th smallest of n with chance at most `target`.

    That holds on average over the n, for k = ceil((n + 1)(1 - target)). If `confident`, k is raised
    until it holds for 95% of draws of the n. A k above n means that n is too few.
    """
    k = math.ceil((n + 1) * (1 - Fraction(str(target))))
    while confident and k <= n and confidence(n, k, target) < CONFIDENCE:
        k += 1
    return k


def confidence(n: int, k: int, target: float) -> float:
    """The chance that the k-th smallest of n scores is exceeded by at most `target` of new ones."""
    from scipy.special import betainc

    return float(betainc(n + 1 - k, k, target))
