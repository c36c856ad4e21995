"""Anytime-valid bounds, against exact sums and quadrature, and their error rates by simulation."""

from collections import Counter
from math import comb, exp

import numpy as np
import pytest
from scipy.integrate import quad

from provael.stats.sequential import bounds, least_wins, log_evidence, p_values


def exact_evidence(wins, losses):
    n = wins + losses
    return sum(comb(n + 1, k) for k in range(wins + 1)) / ((n + 1) * comb(n, wins))


def known(values):
    return [[(float(value), float(value)) for value in cells] for cells in values]


@pytest.mark.parametrize(("wins", "losses"), [(10, 0), (14, 3), (0, 4), (260, 200)])
def test_evidence_against_no_effect_is_the_exact_sum(wins, losses):
    found = exp(log_evidence({1.0: wins, -1.0: losses, 0.0: 30}, 0.0))
    assert found == pytest.approx(exact_evidence(wins, losses), rel=1e-9)


def test_a_bound_is_where_the_integral_reaches_one_over_alpha():
    values = np.random.default_rng(0).choice(
        [-1, -0.5, 0, 1 / 3, 1], 40, p=[0.1, 0.1, 0.2, 0.2, 0.4]
    )
    ((low, high),) = bounds(known([values]), 0.01, 0.025)
    for signed, mean, alpha in ((values, low, 0.01), (-values, -high, 0.025)):
        gains = (signed - mean) / (1 + mean)
        integral, _ = quad(lambda stake, gains=gains: np.prod(1 + stake * gains), 0, 1)
        assert integral == pytest.approx(1 / alpha, rel=1e-6)


def test_p_values_and_the_fewest_wins_follow_from_the_evidence():
    above, below = p_values(known([[1] * 10, [-1] * 3]))
    assert (above, below) == pytest.approx((1 / exact_evidence(10, 0), 1))
    assert [least_wins(alpha) for alpha in (1 / 186, 1 / 187)] == [10, 11]


def test_an_unknown_cell_counts_against_ruling_out_on_each_side():
    sure = [(1.0, 1.0)] * 12 + [(0.0, 0.0)] * 8
    ((low, high),) = bounds([[*sure, (-1.0, 1.0)]], 0.025, 0.025)
    assert low == bounds([[*sure, (-1.0, -1.0)]], 0.025, 0.025)[0][0]
    assert high == bounds([[*sure, (1.0, 1.0)]], 0.025, 0.025)[0][1]


UNLIKE = {
    "a rate, from 0 to 1 by task": (np.linspace(0, 1, 10), 1 - np.linspace(0, 1, 10)),
    "a rare event, all in one task": (np.r_[0.5, np.zeros(9)], np.r_[0.5, np.ones(9)]),
    "no effect, of tasks that differ": (np.repeat([0.7, 0.1], 5), np.repeat([0.1, 0.7], 5)),
    "no effect, of like tasks": (np.full(10, 0.3), np.full(10, 0.3)),
}


@pytest.mark.parametrize(("ones", "minus_ones"), UNLIKE.values(), ids=UNLIKE)
def test_the_bounds_hold_at_every_look_and_so_under_any_stopping(ones, minus_ones):
    rng, mean, misses = np.random.default_rng(0), np.mean(ones - minus_ones), Counter()
    for _ in range(300):
        draws = rng.random((30, 10))
        low, high = bounds(known((draws < ones) * 1.0 - (draws >= 1 - minus_ones)), 0.025, 0.025)[
            -1
        ]
        misses.update(low=low > mean, high=high < mean)
    print(f"coverage {1 - misses.total() / 300:.3f}")
    assert max(misses.values()) <= 0.025 * 300
