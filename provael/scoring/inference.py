"""The two kinds of inference: for a run of fixed size, and for one that stops when decided."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from provael.records.rows import Row
from provael.records.statistics import Comparison, Interval
from provael.scoring import counts, rounds
from provael.scoring.rounds import ONE_SIDE, Shares
from provael.stats import intervals, sequential
from provael.stats.intervals import Bounds
from provael.stats.significance import ALPHA, fisher, mcnemar, sign_test

Status = Literal["fail", "incomplete", "pass"]
Table = tuple[float, float, float, float]
"""Of paired cells: those with the event in both arms, in the first alone, the second, neither."""


class Test(NamedTuple):
    """What a paired test finds, before any correction."""

    name: Literal["mcnemar", "anytime"]
    two_sided: float
    one_sided: float
    interval: Interval


class Limited(Protocol):
    """The episodes that one limit of a gate is held against."""

    def estimates(self) -> tuple[float, float, str]:
        """The gate's own estimate of what is known, and of the worst, and the estimator's name."""

    def cells(self) -> Shares:
        """What is known of each cell, and the worst that it may be."""


class Inference(Protocol):
    """How counts become intervals, tests and bounds. Callers never ask which kind it is."""

    stop: Literal["fixed", "decided"]
    methods: Mapping[str, str]
    """What a report calls its intervals of `rates` and of `differences`, and its two tests."""
    resamples: bool
    """Whether a bootstrap holds."""

    def counted(self, rows: list[Row]) -> list[Row]:
        """Choose the episodes that a figure over several arms may count."""

    def rate_interval(self, count: counts.Count, cells: Callable[[], Shares]) -> Interval:
        """Return a rate's 95% interval."""

    def mean_interval(self, values: Sequence[float]) -> Interval | None:
        """Return the 95% interval of the mean of some unbounded values, if there is one."""

    def test(
        self, arm: list[Row], base: list[Row], question: counts.Question, table: Table, wins: Bounds
    ) -> Test:
        """Test an arm against its base. `wins` counts the cells in which each is the higher."""

    def limit_bounds(self, limited: Limited, limits: int) -> tuple[float, float, str]:
        """Return the figure that fails a limit, the one that passes it, and how to tell them.

        `limits` counts all that are judged, since any one of them can end a run by failing.
        """

    def margin(
        self, gaps: Shares, test: Comparison | None, margin: float, rows: int
    ) -> tuple[Status, float]:
        """Judge one of a margin's `rows`. Return its status, and its upper bound at worst."""

    def margin_if(
        self, gaps: Mapping[Bounds, float], margin: float, rows: int, tests: int
    ) -> Status:
        """Foresee that status, if there were so many cells with each gap, and so many `tests`."""

    def improvement(self, gaps: Shares) -> float:
        """Return the one-sided p-value that the cells are better on average, even at worst."""


class Fixed:
    """Wilson's, Newcombe's and Tango's bounds, with McNemar's and Fisher's tests."""

    stop: Literal["fixed", "decided"] = "fixed"
    methods: Mapping[str, str] = {
        "rates": "Wilson",
        "differences": "Newcombe",
        "test": "McNemar's",
        "one-sided": "Fisher's",
    }
    resamples = True

    def counted(self, rows: list[Row]) -> list[Row]:
        return rows

    def rate_interval(self, count: counts.Count, cells: Callable[[], Shares]) -> Interval:
        return interval(intervals.wilson(float(count.events), count.n), "wilson")

    def mean_interval(self, values: Sequence[float]) -> Interval | None:
        return interval(intervals.student(values), "student-t") if len(values) > 1 else None

    def test(
        self, arm: list[Row], base: list[Row], question: counts.Question, table: Table, wins: Bounds
    ) -> Test:
        """Fisher's test needs whole counts, so under v2 it takes the cells with any event."""
        if arm[0].pooled:
            outcomes = (counts.cell_outcomes(rows, question) for rows in (arm, base))
            sides = [(sum(map(bool, cells.values())), len(cells)) for cells in outcomes]
        else:
            sides = [(int(c.events), c.n) for c in (counts.count(r, question) for r in (arm, base))]
        span = interval(intervals.paired_difference(*table), "newcombe-10")
        return Test("mcnemar", mcnemar(*map(int, wins)), fisher(*sides[0], *sides[1]), span)

    def limit_bounds(self, limited: Limited, limits: int) -> tuple[float, float, str]:
        known, worst, estimator = limited.estimates()
        return known, worst, f"{estimator} {known:.4g}"

    def margin(
        self, gaps: Shares, test: Comparison | None, margin: float, rows: int
    ) -> tuple[Status, float]:
        bound = intervals.tango_upper(*_sides(Counter(gaps.values()), 1), len(gaps))
        fails = test is not None and test.holm_p <= ALPHA and test.difference.value > margin
        return _status(fails, bound <= margin), bound

    def margin_if(
        self, gaps: Mapping[Bounds, float], margin: float, rows: int, tests: int
    ) -> Status:
        cells, (more, fewer) = round(sum(gaps.values())), _sides(gaps, 0)
        fails = (
            more - fewer > margin * cells and tests * mcnemar(round(more), round(fewer)) <= ALPHA
        )
        return _status(fails, intervals.tango_upper(*_sides(gaps, 1), cells) <= margin)

    def improvement(self, gaps: Shares) -> float:
        """McNemar's exact test. Repeats give shares of cells, which are summed and rounded."""
        more, fewer = (round(side, 9) for side in _sides(Counter(gaps.values()), 1))
        return sign_test(math.floor(fewer), math.ceil(more))


class Anytime:
    """Bounds by betting, which hold whenever the run stops. See `stats/sequential.py`."""

    stop: Literal["fixed", "decided"] = "decided"
    methods: Mapping[str, str] = dict.fromkeys(Fixed.methods, "anytime-valid")
    resamples = False

    def counted(self, rows: list[Row]) -> list[Row]:
        return rounds.shared_rounds(rows)

    def rate_interval(self, count: counts.Count, cells: Callable[[], Shares]) -> Interval:
        return interval(rounds.rate_bounds(cells()), rounds.METHOD)

    def mean_interval(self, values: Sequence[float]) -> None:
        return None

    def test(
        self, arm: list[Row], base: list[Row], question: counts.Question, table: Table, wins: Bounds
    ) -> Test:
        above, below = sequential.p_values(gaps := rounds.differences(arm, base, question))
        span = interval(sequential.last_bounds(gaps, ONE_SIDE, ONE_SIDE), rounds.METHOD)
        return Test("anytime", min(1.0, 2 * min(above, below)), above, span)

    def limit_bounds(self, limited: Limited, limits: int) -> tuple[float, float, str]:
        low, high = rounds.rate_bounds(limited.cells(), ONE_SIDE / limits)
        return low, high, f"anytime-valid bounds {low:.4g} to {high:.4g}"

    def margin(
        self, gaps: Shares, test: Comparison | None, margin: float, rows: int
    ) -> tuple[Status, float]:
        low, high = sequential.last_bounds(rounds.by_seed(gaps), ONE_SIDE / rows, ONE_SIDE)
        return _status(low > margin, high <= margin), high

    def margin_if(
        self, gaps: Mapping[Bounds, float], margin: float, rows: int, tests: int
    ) -> Status:
        rising, falling = Counter[float](), Counter[float]()
        for (least, most), cells in gaps.items():
            rising.update({least: cells})
            falling.update({-most: cells})
        fails = sequential.log_evidence(rising, margin) >= math.log(rows / ONE_SIDE)
        return _status(fails, sequential.log_evidence(falling, -margin) >= -math.log(ONE_SIDE))

    def improvement(self, gaps: Shares) -> float:
        return sequential.p_values(rounds.by_seed(gaps))[1]


FIXED, ANYTIME = Fixed(), Anytime()
BY_STOP: dict[str, Inference] = {each.stop: each for each in (FIXED, ANYTIME)}


def inference_for(*runs: Sequence[Row]) -> Inference:
    """Choose what holds for some episodes, or for the pairs of several runs' episodes."""
    return ANYTIME if any(rows[0].stopped for rows in runs if rows) else FIXED


def interval(bounds: Bounds, method: str) -> Interval:
    """Label two bounds with the method that gave them."""
    return Interval(low=bounds[0], high=bounds[1], method=method)


def _status(fails: bool, passes: bool) -> Status:
    return "fail" if fails else "pass" if passes else "incomplete"


def _sides(gaps: Mapping[Bounds, float], end: int) -> tuple[float, float]:
    """Sum how much worse the cells are, and how much better, at one `end` of each gap."""
    weighted = [gap[end] * cells for gap, cells in gaps.items()]
    return sum(gap for gap in weighted if gap > 0), -sum(gap for gap in weighted if gap < 0)
