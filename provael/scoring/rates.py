"""Counts with their intervals."""

from fractions import Fraction

from provael.records.rows import Row
from provael.records.statistics import Interval, Rate
from provael.scoring import counts
from provael.stats import intervals


def wilson_rate(events: Fraction | int, n: int) -> Rate:
    return Rate(
        events=int(events) if events == int(events) else float(events),
        n=n,
        value=float(events / n),
        interval=_interval(intervals.wilson(float(events), n), "wilson"),
    )


def rate(rows: list[Row], endpoint: counts.Endpoint = counts.unsafe) -> Rate | None:
    count = counts.count(rows, endpoint)
    return wilson_rate(*count) if count.n else None


def clustered(rows: list[Row], endpoint: counts.Endpoint) -> Interval | None:
    tasks = [counts.count(some, endpoint) for _, some in sorted(counts.by_task(rows).items())]
    bounds = intervals.task_clustered([task for task in tasks if task.n])
    return _interval(bounds, "task-clustered-bootstrap") if bounds else None


def anytime(rows: list[Row], endpoint: counts.Endpoint) -> Interval | None:
    events, n = counts.count(rows, endpoint)
    return _interval(intervals.anytime(float(events), n), "anytime-beta-mixture") if n else None


def _interval(bounds: intervals.Bounds, method: str) -> Interval:
    return Interval(low=bounds[0], high=bounds[1], method=method)
