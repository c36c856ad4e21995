"""Tell MLflow of a run while it plays. A thread does all the talking, so the run never waits."""

import contextlib
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from provael.records.episode import Episode
from provael.records.rows import Row
from provael.records.run import RunRecord
from provael.report.publish import Findings
from provael.scoring.episodes import score
from provael.scoring.evidence import Evidence
from provael.tracking import entries
from provael.tracking.logbook import Logbook
from provael.tracking.runs import attempt
from provael.tracking.store import Entry

_LEAST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0
_PAUSE_FOR_EACH_SECOND = 50
"""Seconds between two batches, for each that the last one took. It keeps their cost near 2%."""
_LAST_WORDS_SECONDS = 10.0


class LiveRun(contextlib.AbstractContextManager["LiveRun"]):
    """One run in MLflow, from `begin` to `finish`. An exception in its block marks it as broken.

    Args:
        book: None if tracking is off, and then nothing is done.
        overrides: As typed. They name the run, and are its parameters.
        sweep: The folder of the sweep that it is a job of.
    """

    def __init__(self, book: Logbook | None, overrides: Sequence[str], sweep: Path | None) -> None:
        self._book, self._overrides, self._sweep = book, overrides, sweep
        self._started, self._over = time.time(), threading.Event()
        self._thread = threading.Thread(target=self._keep_up, daemon=True)
        self._rows: list[Row] = []
        self._unscored: list[Episode] = []
        self._farewell: Entry | None = None
        self._failure: Exception | None = None

    def begin(self, run: RunRecord, folder: Path) -> Self:
        """Start to log, once the run can no longer be refused. Return the observer."""
        if self._book:
            self._design, self._folder = run.design(), folder
            cells = {key: str(getattr(run, key)) for key in ("seed", "seeds", "episodes_per_seed")}
            entry = entries.run_entry(Evidence([], self._design), folder, self._overrides)
            params = cells | entry.params
            self._entry = replace(entry, status="RUNNING", started=self._started, params=params)
            if self._sweep:
                parent = entries.sweep_entry(self._sweep)
                parent = replace(parent, status="RUNNING", started=self._started)
                self._entry = replace(self._entry, parent=parent)
            self._thread.start()
        return self

    def observe(self, episode: Episode) -> None:
        if self._book:
            self._unscored.append(episode)

    def finish(self, findings: Findings) -> str | None:
        """Log the report. Return the run's id, or None if it could not be logged."""
        if self._book is None:
            return None
        entry = replace(self._entry, ended=time.time())

        def log(book: Logbook) -> str:
            self._failure = None
            self._over.set()
            self._thread.join()
            if self._failure:  # It has only just failed, and would cost the same wait again.
                raise self._failure
            return book.put(entries.finished(entry, findings, self._folder, not self._sweep))

        return attempt(self._book, self._folder, log)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and self._thread.is_alive() and not self._over.is_set():
            self._farewell = entries.ended_by(self._entry, error)
            self._over.set()
            self._thread.join(_LAST_WORDS_SECONDS)

    def _keep_up(self) -> None:
        """A batch holds all that is known so far, so one that fails loses nothing."""
        self._send(self._entry)
        pause, sent = _LEAST_PAUSE, 0
        while not self._over.wait(pause):
            if self._failure or len(self._rows) + len(self._unscored) > sent:
                began = time.monotonic()
                self._send(self._entry)
                pause, sent = _PAUSE_FOR_EACH_SECOND * (time.monotonic() - began), len(self._rows)
                pause = min(max(pause, _LEAST_PAUSE), _LONGEST_PAUSE)
        if self._farewell:
            self._send(self._farewell)

    def _send(self, entry: Entry) -> None:
        assert self._book is not None
        new = self._unscored[:]
        del self._unscored[: len(new)]
        self._rows += [score(self._design, episode) for episode in new]
        try:
            self._book.put(entries.so_far(entry, self._design, self._rows, not self._sweep))
            self._failure = None
        except Exception as error:
            self._failure = error
