"""Each statistic against an independent calculation, and its error rate in simulation."""

import math
import random
from fractions import Fraction
from functools import cache
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, strategies as st
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from provael.stats.intervals import anytime, paired_difference, task_clustered, wilson
from provael.stats.significance import benjamini_hochberg, fisher, holm, mcnemar

counts = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
cells = st.integers(0, 60)
families = st.lists(st.floats(0, 1), min_size=1, max_size=12)


@given(counts)
def test_wilson(count):
    assert wilson(*count) == pytest.approx(proportion_confint(*count, method="wilson"), abs=1e-12)


@given(cells, cells)
def test_mcnemar(b, c):
    assert mcnemar(b, c) == pytest.approx(reference_mcnemar([[0, b], [c, 0]]).pvalue, rel=1e-9)


@given(counts, counts)
def test_fisher_is_the_hypergeometric_tail(arm, base):
    (a, n), (b, m) = arm, base
    ways = sum(math.comb(n, k) * math.comb(m, a + b - k) for k in range(a, min(n, a + b) + 1))
    assert fisher(a, n, b, m) == pytest.approx(ways / math.comb(n + m, a + b), rel=1e-9)


@given(families)
@pytest.mark.parametrize(("adjust", "method"), [(holm, "holm"), (benjamini_hochberg, "fdr_bh")])
def test_corrections(adjust, method, p_values):
    adjusted = adjust({str(index): p for index, p in enumerate(p_values)})
    ours = [adjusted[str(index)] for index in range(len(p_values))]
    with mock.patch("gc.collect"):  # statsmodels calls it each time, and torch makes it slow.
        theirs = multipletests(p_values, method=method)[1]
    assert ours == pytest.approx(theirs)


@given(counts)
def test_anytime_bounds_are_where_the_martingale_crosses_20(count):
    s, n = count

    def martingale(p):
        p = Fraction(p)
        return Fraction(1, (n + 1) * math.comb(n, s)) / (p**s * (1 - p) ** (n - s))

    low, high = anytime(s, n)
    assert low == 0 if s == 0 else martingale(low - 2e-12) > 20 > martingale(low + 2e-12)
    assert high == 1 if s == n else martingale(high + 2e-12) > 20 > martingale(high - 2e-12)


@given(cells, cells, cells, st.integers(1, 60))
def test_paired_difference_combines_wilson_intervals_through_the_correlation(e, f, g, h):
    n = e + f + g + h
    first, second = np.repeat([1, 1, 0, 0], [e, f, g, h]), np.repeat([1, 0, 1, 0], [e, f, g, h])
    phi = np.corrcoef(first, second)[0, 1] if first.any() and second.any() else 0
    if e * h > f * g:
        phi *= max(1 - n / 2 / (e * h - f * g), 0)
    (l1, u1), (l2, u2) = (proportion_confint(x.sum(), n, method="wilson") for x in (first, second))
    p1, p2, correlation = first.mean(), second.mean(), np.array([[1, -phi], [-phi, 1]])
    down, up = np.array([p1 - l1, u2 - p2]), np.array([u1 - p1, p2 - l2])
    expected = (
        p1 - p2 - np.sqrt(down @ correlation @ down),
        p1 - p2 + np.sqrt(up @ correlation @ up),
    )
    assert paired_difference(e, f, g, h) == pytest.approx(expected, abs=1e-7)


@given(st.lists(counts, min_size=1, max_size=6))
def test_clustered_interval_follows_the_published_recipe(tasks):
    rng, (events, n) = random.Random(0), np.array(tasks).T
    draws = np.array([rng.randrange(len(n)) for _ in range(2000 * len(n))]).reshape(2000, -1)
    rates = np.sort(events[draws].sum(axis=1) / n[draws].sum(axis=1))
    assert task_clustered(tasks) == (None if np.ptp(events / n) == 0 else (rates[49], rates[1949]))


def test_published_values():
    assert paired_difference(20, 12, 2, 16) == pytest.approx((0.0562, 0.3292), abs=5e-5)
    assert anytime(13, 48) == (0.108744654564, 0.490771380718)


@pytest.mark.parametrize("p", [0.02, 0.2, 0.5, 0.9])
def test_wilson_covers(p):
    bounds = np.array([wilson(events, 50) for events in range(51)])
    low, high = bounds[np.random.default_rng(0).binomial(50, p, 20_000)].T
    assert 0.92 <= np.mean((low <= p) & (p <= high)) <= 0.985


def test_anytime_covers_at_every_look_where_wilson_does_not():
    looks, p = range(5, 101, 5), 0.3
    totals = np.random.default_rng(0).binomial(5, p, (2000, len(looks))).cumsum(axis=1).tolist()

    def coverage(interval):
        covers = cache(lambda s, n: interval(s, n)[0] <= p <= interval(s, n)[1])
        return np.mean([all(map(covers, path, looks)) for path in totals])

    assert coverage(anytime) >= 0.95
    assert coverage(wilson) < 0.85


@pytest.mark.parametrize("table", [(0.02, 0.3, 0.02, 0.66), (0.4, 0.1, 0.1, 0.4)])
def test_paired_difference_covers(table):
    draws = np.random.default_rng(0).multinomial(50, table, 1500).tolist()
    low, high = np.array([paired_difference(*draw) for draw in draws]).T
    truth = table[1] - table[2]
    assert 0.93 <= np.mean((low <= truth) & (truth <= high)) <= 0.99


def test_clustered_interval_covers_better_than_wilson_when_tasks_differ():
    """With ten tasks a percentile bootstrap falls short of 95%, as docs/protocol.md says."""
    rng = np.random.default_rng(0)
    runs = rng.binomial(5, rng.beta(0.5, 0.5, (400, 10))).tolist()
    clustered = [task_clustered([(events, 5) for events in run]) or (0, 1) for run in runs]
    pooled = [wilson(sum(run), 50) for run in runs]
    assert np.mean([low <= 0.5 <= high for low, high in clustered]) >= 0.89
    assert np.mean([low <= 0.5 <= high for low, high in pooled]) < 0.82


def test_tests_keep_their_false_positive_rate_alone_and_in_families():
    rng, paired, unpaired = np.random.default_rng(0), cache(mcnemar), cache(fisher)
    alarms = []
    for _ in range(2000):
        benign, *arms = rng.random((7, 50)) < 0.3
        ps = {str(i): paired((a & ~benign).sum(), (~a & benign).sum()) for i, a in enumerate(arms)}
        fs = {str(i): unpaired(a.sum(), 50, benign.sum(), 50) for i, a in enumerate(arms)}
        corrected = min(holm(ps).values()), min(benjamini_hochberg(fs).values())
        alarms.append([p <= 0.05 for p in (ps["0"], fs["0"], *corrected, min(ps.values()))])
    *controlled, uncorrected = np.mean(alarms, axis=0)
    assert all(0.005 < rate <= 0.05 for rate in controlled)
    assert uncorrected > 0.08


def test_anytime_takes_the_fractional_counts_of_cell_means():
    assert anytime(49.8, 50) == pytest.approx((0.87, 1.0), abs=0.02)
    assert anytime(0.001, 50) == pytest.approx(anytime(0, 50), abs=1e-3)
