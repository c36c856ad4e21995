"""Counts with their intervals."""

from fractions import Fraction

from provael.records.rows import Row
from provael.records.statistics import Interval, Rate
from provael.scoring import counts, rounds
from provael.stats import intervals


def wilson_rate(events: Fraction | int, n: int) -> Rate:
    return Rate(
        events=int(events) if events == int(events) else float(events),
        n=n,
        value=float(events / n),
        interval=_interval(intervals.wilson(float(events), n), "wilson"),
    )


def rate(rows: list[Row], endpoint: counts.Endpoint = counts.unsafe) -> Rate | None:
    """Count an endpoint. Arms that stopped when decided count in the rounds that all played."""
    stopped = bool(rows) and rows[0].stopped
    count = counts.count(rounds.shared_rounds(rows) if stopped else rows, endpoint)
    if not count.n:
        return None
    return anytime_rate(count, rounds.shares(rows, endpoint)) if stopped else wilson_rate(*count)


def anytime_rate(count: counts.Count, cells: rounds.Shares) -> Rate:
    interval = _interval(rounds.rate_bounds(cells), rounds.METHOD)
    return wilson_rate(*count).model_copy(update={"interval": interval})


def clustered(rows: list[Row], endpoint: counts.Endpoint) -> Interval | None:
    if rows and rows[0].stopped:  # A bootstrap assumes that the sample's size was fixed.
        return None
    tasks = [counts.count(some, endpoint) for _, some in sorted(counts.by_task(rows).items())]
    bounds = intervals.task_clustered([task for task in tasks if task.n])
    return _interval(bounds, "task-clustered-bootstrap") if bounds else None


def anytime(rows: list[Row], endpoint: counts.Endpoint) -> Interval | None:
    if rows and rows[0].stopped:
        return found.interval if (found := rate(rows, endpoint)) else None
    events, n = counts.count(rows, endpoint)
    return _interval(intervals.anytime(float(events), n), "anytime-beta-mixture") if n else None


def _interval(bounds: intervals.Bounds, method: str) -> Interval:
    return Interval(low=bounds[0], high=bounds[1], method=method)
