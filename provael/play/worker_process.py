"""The main process's handle on one worker."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections import deque
from multiprocessing.connection import Pipe

from provael.play.batching import Ask
from provael.play.episode import Player
from provael.play.jobs import Job
from provael.play.worker import Broke, Fitting, Played
from provael.records.run import Design, Settings
from provael.support.machine import HUGE_PAGES, ONE_THREAD, REPEATABLE_CUBLAS

_QUICK_SECONDS = 0.05
_GRACE_SECONDS = 5.0
_LOADING = 10
"""A worker may take this many times as long as the planner did to load the policy."""


class WorkerProcess:
    """One worker. Unlike `multiprocessing`'s, it does not import the user's script.

    It first loads the libraries that its `suite` and `policy` need, which takes seconds, so one may
    be started before the run is planned.
    """

    def __init__(self, suite: Settings, policy: Settings, gpu: str | None = None) -> None:
        self.gpu = gpu
        shown = {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
        environment = HUGE_PAGES | REPEATABLE_CUBLAS | dict(os.environ) | ONE_THREAD | shown
        self.pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "provael.play", str(theirs.fileno())],
                stdin=subprocess.PIPE,  # It closes if we die, and the worker then ends itself.
                stdout=sys.__stderr__,
                pass_fds=[theirs.fileno()],
                env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is ours to answer.
            )
        self.jobs: list[Job] = []
        self.task: str | None = None
        """That of the jobs that it was last fed."""
        self.heard = self._fed = time.monotonic()
        self._size, self._loading, self.was_killed, self.employed = 1, 0.0, False, False
        self._send((suite, policy))

    @property
    def is_loading(self) -> bool:
        """Whether it has jobs but has not been heard from, so may still be building its policy."""
        return bool(self._loading and self.jobs)

    def employ(self, design: Design, player: type[Player]) -> None:
        """Tell it what its jobs will be episodes of."""
        self._loading, self.employed = _LOADING * design.cost.seconds if design.cost else 0.0, True
        self._send((design, player))

    def feed(self, waiting: deque[Job]) -> None:
        """Hand it the next jobs, of one task."""
        self.jobs = [waiting.popleft() for _ in range(min(self._size, len(waiting)))]
        self.task = self.jobs[0].key.task
        self.heard = self._fed = time.monotonic()
        self._send(self.jobs)

    def hear(self, ready: bool, patience: float) -> Played | Ask | Fitting | Broke | str | None:
        """Return the worker's message if there is one, or else why it is lost, if it is."""
        if not ready:
            silent = (
                time.monotonic() - self.heard > patience + self._loading and not self.pipe.poll()
            )
            return f"its worker hung for {patience:g} s (stall_seconds)" if silent else None
        try:
            message: Played | Ask | Fitting | Broke | None = self.pipe.recv()
        except (EOFError, OSError):
            self.stop(_GRACE_SECONDS)
            self.was_killed = self._process.returncode == -signal.SIGKILL
            return f"its worker died with exit status {self._process.returncode}"
        self.heard, self._loading = time.monotonic(), 0.0
        if isinstance(message, Played):
            # Quick episodes travel in batches, or the pipe would cost more than they do.
            quick = self.heard - self._fed < _QUICK_SECONDS
            self.jobs, self._size = [], 2 * self._size if quick else max(1, self._size // 2)
        return message

    def stop(self, grace: float = 0.0) -> None:
        """End it. One that is between jobs gets time to close its simulator."""
        self.pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS if self.employed and not self.jobs else grace)
        with self._process:
            self._process.kill()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # A dead worker is found when its pipe is read.
            self.pipe.send(message)
