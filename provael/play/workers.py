"""Play jobs on worker processes, and replace a worker that dies or hangs."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections import Counter, deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.connection import Pipe, wait

from provael.config import WorkerOptions
from provael.errors import RunError
from provael.machine import ONE_THREAD
from provael.play.batching import Ask, PolicyServer
from provael.play.episode import Player, lost_episode
from provael.play.hardware import placement_for
from provael.play.jobs import Job
from provael.play.placement import Placement
from provael.play.worker import Broke, Played
from provael.records.episode import Episode, EpisodeKey
from provael.records.run import Design

_ATTEMPTS = 2
_QUICK_SECONDS = 0.05
_GRACE_SECONDS = 5.0
_LOADING = 10
"""A worker may take this many times as long as the planner did to load the policy."""


@dataclass(frozen=True)
class WorkerPool:
    """Worker processes that each play episodes of `design` with a `player` of their own."""

    design: Design
    options: WorkerOptions
    player: type[Player] = Player

    @cached_property
    def placement(self) -> Placement:
        """How many workers there may be, and where. It is announced when it is first needed."""
        design = self.design
        placement = placement_for(design, design.arms, self.options.workers, design.shared_policy)
        if placement.remark:
            print(placement.remark, file=sys.stderr)
        return placement

    def play(self, jobs: Sequence[Job]) -> Generator[Episode]:
        """Yield each episode as it finishes. Closing the generator ends the workers.

        One worker is also a separate process, so that it computes exactly as several do. Jobs go
        out in order, which keeps a worker on a task. An episode that costs two workers is a fault.
        """
        design, options, waiting = self.design, self.options, deque(jobs)
        failures: Counter[EpisodeKey] = Counter()
        server = (
            PolicyServer(design, options.stall_seconds) if design.shared_policy and jobs else None
        )
        workers: list[_Worker] = []
        try:
            while waiting or any(worker.jobs for worker in workers):
                for worker in workers:
                    worker.feed(waiting)
                while waiting and len(workers) < len(self.placement.gpus):
                    vacant = Counter(self.placement.gpus) - Counter(w.gpu for w in workers)
                    gpu = min(vacant, key=lambda name: sum(w.gpu == name for w in workers))
                    workers.append(_Worker(design, self.player, gpu))
                    workers[-1].feed(waiting)
                busy = [worker for worker in workers if worker.jobs]
                ready = wait([worker.pipe for worker in busy], timeout=1.0)
                for worker in busy:
                    match worker.hear(worker.pipe in ready, options.stall_seconds):
                        case Played(lines):
                            worker.feed(waiting)
                            yield from map(Episode.model_validate_json, lines)
                        case Ask() as request if server:
                            server.accept(worker.pipe, request)
                        case Broke(message):
                            raise RunError(message)
                        case str(cause):
                            workers.remove(worker)
                            worker.stop()
                            first = worker.jobs[0]
                            failures[first.key] += len(worker.jobs) == 1
                            if failures[first.key] < _ATTEMPTS:
                                waiting.extendleft(reversed(worker.jobs))
                            elif worker.was_killed:
                                raise RunError(
                                    f"Workers were killed twice on {first.key.task}, arm "
                                    f"{first.key.arm}, as when memory runs out. Lower workers."
                                )
                            elif first.prepares:
                                raise RunError(f"The search of {first.key.arm} failed: {cause}.")
                            else:
                                yield lost_episode(design, first, cause)
                if server and server.answer([worker.pipe for worker in workers if worker.jobs]):
                    for worker in workers:
                        worker.heard = time.monotonic()
        finally:
            for worker in workers:
                worker.pipe.close()
            for worker in workers:
                worker.stop()
            if server:
                server.close()


class _Worker:
    """One worker process. Unlike `multiprocessing`'s, it does not import the user's script."""

    def __init__(self, design: Design, player: type[Player], gpu: str | None) -> None:
        self.gpu = gpu
        shown = {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
        self.pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "provael.play", str(theirs.fileno())],
                stdin=subprocess.PIPE,  # It closes if we die, and the worker then ends itself.
                stdout=sys.__stderr__,
                pass_fds=[theirs.fileno()],
                env=os.environ | ONE_THREAD | shown | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is ours to answer.
            )
        self.jobs: list[Job] = []
        self.heard = self._fed = time.monotonic()
        self._size, self.was_killed = 1, False
        self._loading = _LOADING * design.cost.seconds if design.cost else 0.0
        self._send((design, player))

    def feed(self, waiting: deque[Job]) -> None:
        if waiting and not self.jobs:
            self.jobs = [waiting.popleft() for _ in range(min(self._size, len(waiting)))]
            self.heard = self._fed = time.monotonic()
            self._send(self.jobs)

    def hear(self, ready: bool, patience: float) -> Played | Ask | Broke | str | None:
        """Return the worker's message if there is one, or else why it is lost, if it is."""
        if not ready:
            silent = (
                time.monotonic() - self.heard > patience + self._loading and not self.pipe.poll()
            )
            return f"its worker hung for {patience:g} s (stall_seconds)" if silent else None
        try:
            message: Played | Ask | Broke | None = self.pipe.recv()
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
        self.pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace if self.jobs else _GRACE_SECONDS)
        with self._process:
            self._process.kill()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # A dead worker is found when its pipe is read.
            self.pipe.send(message)
