"""The cells of a run that stops when decided, laid out in its rounds of one seed of every task."""

from collections.abc import Callable, Iterable, Mapping
from statistics import fmean

from provael.records.rows import Row
from provael.scoring import counts
from provael.stats import sequential
from provael.stats.intervals import Bounds

METHOD = "anytime-betting"
ONE_SIDE = 0.025
Shares = dict[counts.Cell, Bounds]
"""The least and the most that each cell's share of episodes with some event may be."""
Combine = Callable[[Iterable[float]], float]


def shared_rounds(rows: list[Row]) -> list[Row]:
    """Keep the seeds that every arm played. Arms may have stopped after different rounds."""
    arms = counts.by_arm(row for row in rows if row.played).values()
    last = min((max(row.seed for row in some) for some in arms), default=0)
    return [row for row in rows if row.seed <= last]


def shares(
    rows: list[Row],
    at_best: counts.Question,
    at_worst: counts.Question | None = None,
    over_arms: Combine = fmean,
) -> Shares:
    """Give each cell one value for all its arms. An episode that cannot say may be 0 or 1.

    Args:
        at_best: Whether an episode had the event.
        at_worst: The same for the greater value, if that is to count doubtful episodes too.
    """

    def share(cell: list[Row], endpoint: counts.Question, unknown: int) -> float:
        if len(cell) == 1:
            return float(unknown if (seen := endpoint(cell[0])) is None else seen)
        arms = (map(endpoint, repeats) for repeats in counts.by_arm(cell).values())
        return over_arms(fmean(unknown if seen is None else seen for seen in arm) for arm in arms)

    return {
        name: (share(cell, at_best, 0), share(cell, at_worst or at_best, 1))
        for name, cell in counts.by_cell(shared_rounds(rows)).items()
    }


def differences(arm: list[Row], base: list[Row], endpoint: counts.Question) -> sequential.Rounds:
    """Return the arm's share less its base's, in each cell that both played."""
    return by_seed(gaps(shares(arm, endpoint), shares(base, endpoint)))


def rate_bounds(cells: Shares, alpha_low: float = ONE_SIDE) -> Bounds:
    """Return anytime-valid bounds on a rate. By default they are its 95% interval."""
    low, high = sequential.last_bounds(by_seed(centred(cells)), alpha_low, ONE_SIDE)
    return (low + 1) / 2, (high + 1) / 2


def centred(cells: Shares) -> Shares:
    """Map shares from 0 to 1 onto the range from -1 to 1, in which bounds are found."""
    return {cell: (2 * low - 1, 2 * high - 1) for cell, (low, high) in cells.items()}


def gaps(ours: Shares, baseline: Shares) -> Shares:
    """Return the least and the most by which each shared cell may be worse than the baseline's."""
    pairs = ((cell, ours[cell], baseline[cell]) for cell in ours if cell in baseline)
    return {cell: (new[0] - old[1], new[1] - old[0]) for cell, new, old in pairs}


def by_seed(cells: Mapping[counts.Cell, Bounds]) -> sequential.Rounds:
    """Sort cells into their rounds."""
    rounds: dict[int, list[Bounds]] = {}
    for (_, seed), values in cells.items():
        rounds.setdefault(seed, []).append(values)
    return [rounds[seed] for seed in sorted(rounds)]
