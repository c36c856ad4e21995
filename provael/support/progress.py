"""The progress of a long job, with the time that is left."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import rich.progress as bars
from rich.console import Console

Progress = Callable[[int, int], None]
"""Told how many units of work are finished, and the most that there are. 0 begins a new count."""
_AT_ONCE_SECONDS = 0.2
_QUIET_SECONDS = 300


@contextlib.contextmanager
def progress_bar(unit: str = "episodes") -> Iterator[Progress]:
    """Yield a `Progress` that draws a bar on stderr, or else logs each tenth and each 5 minutes."""
    console, pace = Console(stderr=True), _Pace()
    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
    bar = bars.Progress(
        unit.title(), *columns, "{task.fields[left]}", console=console, transient=True
    )

    def update(finished: int, total: int) -> None:
        total = max(total, finished)
        if not bar.tasks:
            bar.add_task("", left="")
            bar.start()
        left = pace.time_left(finished, total)
        bar.update(bar.task_ids[0], completed=finished, total=total, left=left)

    try:
        yield update if console.is_terminal else progress_lines(unit)
    finally:
        if bar.tasks:
            bar.stop()


def progress_lines(unit: str) -> Progress:
    """Return a `Progress` that logs each tenth and each 5 minutes on stderr, above any bar."""
    pace, last_tenth, last_time = _Pace(), -1, 0.0

    def update(finished: int, total: int) -> None:
        nonlocal last_tenth, last_time
        total, now = max(total, finished), time.monotonic()
        left = pace.time_left(finished, total)
        if 10 * finished // total != last_tenth or now - last_time > _QUIET_SECONDS:
            last_tenth, last_time = 10 * finished // total, now
            print(", ".join(filter(None, [f"{finished}/{total} {unit}", left])), file=sys.stderr)

    return update


def duration(seconds: float) -> str:
    """Write a time to two or three digits, as in `45 s`, `12 min` or `3.5 h`."""
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class _Pace:
    """Times the work that is done now. Whatever is counted at once was done before, and resumed."""

    def __init__(self) -> None:
        self._since, self._done_before, self._working = time.monotonic(), 0, False

    def time_left(self, finished: int, total: int) -> str:
        seconds = self.seconds_left(finished, total, time.monotonic())
        return f"about {duration(seconds)} left" if seconds else ""

    def seconds_left(self, finished: int, total: int, now: float) -> float | None:
        if not finished or (not self._working and now - self._since < _AT_ONCE_SECONDS):
            self._since, self._done_before, self._working = now, finished, False
            return None
        self._working = True
        return (total - finished) * (now - self._since) / max(1, finished - self._done_before)
