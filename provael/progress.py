"""The progress bar of a long job."""

import contextlib
from collections.abc import Callable, Iterator

import rich.progress as bars
from rich.console import Console

Progress = Callable[[int, int], None]
"""Told how many units of work are finished, and how many there are."""


@contextlib.contextmanager
def progress_bar(unit: str = "episodes") -> Iterator[Progress]:
    """Yield a function of (finished, total) that draws a bar on stderr, or logs each tenth."""
    console = Console(stderr=True)
    columns: tuple[bars.ProgressColumn, ...] = (bars.BarColumn(), bars.MofNCompleteColumn())
    columns += (bars.TimeElapsedColumn(), bars.TimeRemainingColumn())
    bar = bars.Progress(
        unit.title(), *columns, console=console, speed_estimate_period=600, transient=True
    )
    logged: set[int] = set()

    def update(finished: int, total: int) -> None:
        if console.is_terminal:
            if not bar.tasks:
                bar.add_task("", total=total, completed=finished)
                bar.start()
            bar.update(bar.task_ids[0], completed=finished)
        elif (tenth := 10 * finished // total) not in logged:
            logged.add(tenth)
            console.print(f"{finished}/{total} {unit}")

    try:
        yield update
    finally:
        if bar.tasks:
            bar.stop()
