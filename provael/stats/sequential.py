"""Bounds on a mean that hold however often one looks, and whenever one stops.

Each cell gives a quantity D from -1 to 1. Against a mean of at most m, one bets a share L of one's
wealth on each cell, and averages over L:

    E(m) = integral over L from 0 to 1 of the product of 1 + L (D - m) / (1 + m)

If the mean is at most m, E(m) ever reaches 1 / alpha with a chance of at most alpha. That holds for
the mean over unlike tasks too, as long as one looks only after whole rounds of one cell of each.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np
import scipy

from provael.arrays import Floats
from provael.stats.intervals import Bounds

Rounds = Sequence[Sequence[Bounds]]
"""For each round, the least and the most that each cell's D may be. They differ if unknown."""
_NODES = 256
"""The integral is exact for up to 511 cells. Beyond, it is still a valid mixture of bets."""
_EDGE = 1e-12


def log_evidence(values: Mapping[float, float], mean: float) -> float:
    """Return log E(mean), given how many cells had each value of D."""
    stakes, log_weights = _mixture()
    gains = (np.array(list(values), float) - mean) / (1 + mean)
    terms = log_weights + np.log1p(np.outer(stakes, gains)) @ np.array(list(values.values()), float)
    return float(terms.max() + np.log(np.exp(terms - terms.max()).sum()))


def bounds(rounds: Rounds, alpha_low: float, alpha_high: float) -> list[Bounds]:
    """Return the mean's lower and upper bound after each round. Neither ever widens.

    Each is wrong, at any time, with a chance of at most its alpha. For each, an unknown cell takes
    the value that rules out least.
    """
    low, high, found = -1.0, 1.0, []
    for rising, falling in _tallies(rounds):
        low = max(low, _lower_bound(frozenset(rising.items()), alpha_low))
        high = min(high, -_lower_bound(frozenset(falling.items()), alpha_high))
        found.append((low, high))
    return found


def last_bounds(rounds: Rounds, alpha_low: float, alpha_high: float) -> Bounds:
    """Return the last of `bounds`, without finding those that a later round improves on."""
    rising, falling = zip(*([*map(Counter, sides)] for sides in _tallies(rounds)), strict=True)
    return _best_bound(rising, alpha_low), -_best_bound(falling, alpha_high)


class Wager:
    """Follows, round by round, whether the bounds on a mean have left one `level` behind.

    A round costs the same however many came before it.
    """

    def __init__(self, level: float) -> None:
        self._level, self._tallies = level, (Counter[float](), Counter[float]())
        self._most = [0.0, 0.0]
        """The logarithm of the most evidence yet that the mean is above the level, and below."""

    def add(self, cells: Iterable[Bounds]) -> None:
        """Take in the least and the most of each cell of one round."""
        rising, falling = self._tallies
        for least, most in cells:
            rising[least] += 1
            falling[-most] += 1
        sides = ((rising, self._level), (falling, -self._level))
        for side, (tally, level) in enumerate(sides):
            self._most[side] = max(self._most[side], log_evidence(tally, max(level, _EDGE - 1)))

    def is_above(self, alpha: float) -> bool:
        """Whether the lower bound at `alpha` has passed the level."""
        return self._most[0] >= -math.log(alpha)

    def is_below(self, alpha: float) -> bool:
        """Whether the upper bound at `alpha` has come down to the level."""
        return self._level >= 1 or self._most[1] >= -math.log(alpha)


def p_values(rounds: Rounds) -> tuple[float, float]:
    """Return the one-sided p-values for a mean above 0, and for one below."""
    evidence = [[log_evidence(side, 0.0) for side in sides] for sides in _tallies(rounds)]
    above, below = np.exp(-np.max([[0.0, 0.0], *evidence], axis=0)).tolist()
    return above, below


def least_wins(alpha: float) -> int:
    """How many cells with D = 1, and none with -1, show at `alpha` that the mean is above 0."""
    wins = 1
    while log_evidence({1.0: wins}, 0.0) < -math.log(alpha):
        wins += 1
    return wins


def _tallies(rounds: Rounds) -> Iterator[tuple[Counter[float], Counter[float]]]:
    """After each round, count all cells' least values, and their greatest ones negated."""
    rising, falling = Counter[float](), Counter[float]()
    for cells in rounds:
        rising.update(least for least, _ in cells)
        falling.update(-most for _, most in cells)
        yield rising, falling


def _best_bound(tallies: Sequence[Counter[float]], alpha: float) -> float:
    """The greatest of the tallies' lower bounds. Only those that beat the best are solved."""
    values, (stakes, log_weights) = list(tallies[-1]), _mixture()
    counts = np.array([[tally[value] for tally in tallies] for value in values], float)
    best, strongest = -math.inf, len(tallies) - 1
    while (bound := _lower_bound(frozenset(tallies[strongest].items()), alpha)) > best:
        best, level = bound, max(bound, _EDGE - 1)
        gains = np.log1p(np.outer(stakes, (np.array(values) - level) / (1 + level)))
        terms = log_weights[:, None] + gains @ counts
        peaks = terms.max(axis=0)
        strongest = int((peaks + np.log(np.exp(terms - peaks).sum(axis=0))).argmax())
    return best


@lru_cache(maxsize=100_000)
def _lower_bound(values: frozenset[tuple[float, int]], alpha: float) -> float:
    """The greatest mean that is ruled out. E falls as the mean rises."""

    def surplus(mean: float) -> float:
        return log_evidence(dict(sorted(values)), mean) + math.log(alpha)

    if surplus(-1 + _EDGE) < 0:
        return -1.0
    return round(float(scipy.optimize.brentq(surplus, -1 + _EDGE, 1.0, xtol=1e-13)), 10)


@cache
def _mixture() -> tuple[Floats, Floats]:
    """Gauss and Legendre's nodes on (0, 1), and the logarithms of their weights."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, np.log(weights / 2)
