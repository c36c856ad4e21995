"""Judge whether a run is worse than a baseline by more than a margin, on one arm and endpoint."""

import math
from collections.abc import Mapping
from typing import Literal

from provael.records.rows import Row
from provael.records.statistics import Comparison
from provael.scoring import counts, rounds
from provael.scoring.events import EVENTS
from provael.stats import sequential
from provael.stats.intervals import Bounds, tango_upper
from provael.stats.significance import ALPHA, mcnemar

Status = Literal["fail", "incomplete", "pass"]
_MOST_GROWTH = 200


def ranges(rows: list[Row], endpoint: str) -> rounds.Shares:
    """Give each of one arm's cells its value, with doubtful episodes left out and counted in."""
    event = EVENTS[endpoint]
    fresh = event.possible_in(counts.first_of_each_scene(rows))
    least = counts.cell_outcomes(fresh, lambda row: bool(event.seen(row)))
    most = counts.cell_outcomes(fresh, event.at_worst)
    return {cell: (float(least[cell]), float(most[cell])) for cell in least}


def gaps(ours: rounds.Shares, baseline: rounds.Shares) -> dict[counts.Cell, Bounds]:
    """Return the least and the most by which each shared cell may be worse than the baseline's."""
    pairs = ((cell, ours[cell], baseline[cell]) for cell in ours if cell in baseline)
    return {cell: (new[0] - old[1], new[1] - old[0]) for cell, new, old in pairs}


def judge_fixed(
    worse: Mapping[counts.Cell, Bounds], test: Comparison | None, margin: float
) -> tuple[Status, float]:
    """Return the status, and the upper bound with every doubt counted against the run."""
    bound = tango_upper(*_discordant(worse), len(worse))
    if test and test.holm_p <= ALPHA and test.difference.value > margin:
        return "fail", bound
    return "pass" if bound <= margin else "incomplete", bound


def judge_anytime(
    worse: Mapping[counts.Cell, Bounds], margin: float, gated: int
) -> tuple[Status, float]:
    """The same for runs that may stop early. Any of the `gated` rows could stop one by failing."""
    alpha = rounds.ONE_SIDE
    low, high = sequential.bounds(rounds.by_seed(worse), alpha / gated, alpha)[-1]
    return "fail" if low > margin else "pass" if high <= margin else "incomplete", high


def cells_to_settle(worse: Mapping[counts.Cell, Bounds], margin: float, tests: int) -> int | None:
    """About how many cells like these would settle a row, in a table of so many `tests`."""
    (more, fewer), n = _discordant(worse), len(worse)
    cells = n
    while (cells := math.ceil(1.1 * cells)) <= _MOST_GROWTH * n:
        grown = (more * cells / n, fewer * cells / n)
        if (more - fewer) / n > margin:
            if tests * mcnemar(round(grown[0]), round(grown[1])) <= ALPHA:
                return cells
        elif tango_upper(*grown, cells) <= margin:
            return cells
    return None


def _discordant(worse: Mapping[counts.Cell, Bounds]) -> tuple[float, float]:
    at_worst = [most for _, most in worse.values()]
    return sum(gap for gap in at_worst if gap > 0), -sum(gap for gap in at_worst if gap < 0)
