"""Counts with their intervals."""

from fractions import Fraction

from provael.records.rows import Row
from provael.records.statistics import Interval, Rate
from provael.scoring import counts, rounds
from provael.scoring.inference import FIXED, inference_for, interval
from provael.stats import intervals


def rate_with(count: counts.Count, bounds: Interval) -> Rate:
    """Put a count together with its interval."""
    events, n = count
    whole = int(events) if events == int(events) else float(events)
    return Rate(events=whole, n=n, value=float(events / n), interval=bounds)


def wilson_rate(events: Fraction | int, n: int) -> Rate:
    """The rate of a sample whose size was fixed."""
    return rate_with(count := counts.Count(events, n), FIXED.rate_interval(count, dict))


def rate(rows: list[Row], endpoint: counts.Question = counts.unsafe) -> Rate | None:
    """Count an endpoint. Arms that stopped when decided count in the rounds that all played."""
    inference = inference_for(rows)
    if not (count := counts.count(inference.counted(rows), endpoint)).n:
        return None
    return rate_with(count, inference.rate_interval(count, lambda: rounds.shares(rows, endpoint)))


def clustered(rows: list[Row], endpoint: counts.Question) -> Interval | None:
    """The protocol's interval from resampling whole tasks, where that holds."""
    if not inference_for(rows).resamples:
        return None
    tasks = [counts.count(some, endpoint) for _, some in sorted(counts.by_task(rows).items())]
    bounds = intervals.task_clustered([task for task in tasks if task.n])
    return interval(bounds, "task-clustered-bootstrap") if bounds else None


def anytime(rows: list[Row], endpoint: counts.Question) -> Interval | None:
    """The protocol's anytime-valid interval, or the run's own if those are all anytime-valid."""
    if (found := rate(rows, endpoint)) is None or inference_for(rows) is not FIXED:
        return found.interval if found else None
    return interval(intervals.anytime(float(found.events), found.n), "anytime-beta-mixture")
