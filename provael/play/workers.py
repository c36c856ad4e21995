"""Play jobs on worker processes, and replace a worker that dies or hangs."""

import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache, cached_property
from multiprocessing.connection import wait
from typing import Self

from provael.config import WorkerOptions
from provael.errors import RunError
from provael.play.batching import Ask, PolicyServer
from provael.play.episode import Player, lost_episode
from provael.play.hardware import placement_for
from provael.play.jobs import Job
from provael.play.placement import Placement
from provael.play.worker import Broke, Fitting, Played
from provael.play.worker_process import WorkerProcess
from provael.records.episode import Episode, EpisodeKey
from provael.records.run import Design
from provael.support.progress import progress_lines

_ATTEMPTS = 2


class WorkerPool:
    """Worker processes that each play episodes of `design` with a `player` of their own.

    Inside a `with` block they last from one `play` to the next. Otherwise each `play` has its own.

    Args:
        spare: A worker that was started early. The pool employs it if it can.
        meanwhile: Called once, when the workers have their first jobs and there is time to spare.
    """

    def __init__(
        self,
        design: Design,
        options: WorkerOptions,
        player: type[Player] = Player,
        spare: WorkerProcess | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> None:
        self._meanwhile = meanwhile
        self.design, self._options, self._player, self._spare = design, options, player, spare
        self._workers: list[WorkerProcess] = []
        self._server: PolicyServer | None = None
        self._lasting = False
        self.outages_in_a_row = 0
        """Episodes lost since the last good one. It is kept here so that it outlasts a round."""

    def __enter__(self) -> Self:
        self._lasting = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._dismiss()

    @cached_property
    def placement(self) -> Placement:
        """How many workers there may be, and where. It is announced when it is first needed."""
        design = self.design
        placement = placement_for(design, design.arms, self._options.workers, design.shared_policy)
        if placement.remark:
            print(placement.remark, file=sys.stderr)
        return placement

    def play(self, jobs: Sequence[Job]) -> Generator[Episode]:
        """Yield each episode as it finishes. Closing the generator early ends the workers.

        One worker is also a separate process, so that it computes exactly as several do. An episode
        on which two workers die or hang is recorded as a fault.
        """
        finished = False
        try:
            # The placement counts the shared copy, so it measures the machine before that loads.
            if self.design.shared_policy and jobs and not self._server and self.placement.shared:
                self._server = PolicyServer(self.design, self._options.stall_seconds)
            yield from self._play(jobs)
            finished = True
        finally:
            if not (finished and self._lasting):
                self._dismiss()

    def _play(self, jobs: Sequence[Job]) -> Iterator[Episode]:
        workers, server, waiting = self._workers, self._server, _Waiting(jobs)
        failures: Counter[EpisodeKey] = Counter()
        fits = cache(lambda key: progress_lines(f"steps of the fit of {key.arm}"))
        if len(workers) == 1:  # Several keep the tasks that they have loaded.
            workers[0].task = None  # So that it plays in the jobs' order, resumed or not.
        while waiting or any(worker.jobs for worker in workers):
            waiting.feed(workers)
            while waiting and self.placement.admits(len(workers), self._loading()):
                workers.append(self._hire())
                waiting.feed(workers)
            if meanwhile := self._meanwhile:
                self._meanwhile = None
                meanwhile()
            busy = [worker for worker in workers if worker.jobs]
            ready = wait([worker.pipe for worker in busy], timeout=1.0)
            for worker in busy:
                match worker.hear(worker.pipe in ready, self._options.stall_seconds):
                    case Played(lines):
                        waiting.feed(workers)
                        yield from map(Episode.model_validate_json, lines)
                    case Ask() as request if server:
                        server.accept(worker.pipe, request)
                    case Fitting(done, total):
                        fits(worker.jobs[0].key)(done, total)
                    case Broke(message):
                        raise RunError(message)
                    case str(cause):
                        workers.remove(worker)
                        worker.stop()
                        failures[worker.jobs[0].key] += len(worker.jobs) == 1
                        if failures[worker.jobs[0].key] < _ATTEMPTS:
                            waiting.put_back(worker.jobs)
                        else:
                            yield self._give_up(worker, cause)
            if server and server.answer([worker.pipe for worker in workers if worker.jobs]):
                for worker in workers:
                    worker.heard = time.monotonic()

    def _loading(self) -> int:
        return sum(worker.is_loading for worker in self._workers)

    def _hire(self) -> WorkerProcess:
        """Put a worker on the least used GPU that has room, if there are GPUs."""
        taken, settings = Counter(w.gpu for w in self._workers), self.design.settings
        gpu = min(Counter(self.placement.gpus) - taken, key=taken.__getitem__)
        worker = self._spare
        if worker is None or worker.employed or worker.pipe.closed or worker.gpu != gpu:
            worker = WorkerProcess(settings["suite"], settings["policy"], gpu)
        worker.employ(self.design, self._player)
        return worker

    def _give_up(self, worker: WorkerProcess, cause: str) -> Episode:
        job = worker.jobs[0]
        if worker.was_killed:
            raise RunError(
                f"Workers were killed twice on {job.key.task}, arm {job.key.arm}, as when memory "
                "runs out. Lower workers."
            )
        if job.prepares:
            raise RunError(f"The search of {job.key.arm} failed: {cause}.")
        return lost_episode(self.design, job, cause)

    def hang_up(self) -> None:
        """Tell the workers that there is no more to play, and do not wait for them to end."""
        for worker in self._workers:
            worker.pipe.close()

    def _dismiss(self) -> None:
        self.hang_up()
        while self._workers:
            self._workers.pop().stop()
        if self._server:
            self._server.close()
            self._server = None


class _Waiting:
    """The jobs that no worker has yet, by task, since loading a task can cost several episodes."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._by_task: dict[str, deque[Job]] = defaultdict(deque)
        for job in jobs:
            self._by_task[job.key.task].append(job)

    def __bool__(self) -> bool:
        return any(self._by_task.values())

    def feed(self, workers: Sequence[WorkerProcess]) -> None:
        """Keep each idle worker on its task, or else give it the first that has fewest workers."""
        for worker in workers:
            if not worker.jobs and (tasks := [t for t, jobs in self._by_task.items() if jobs]):
                crowds = Counter(other.task for other in workers)
                task = worker.task if worker.task in tasks else min(tasks, key=crowds.__getitem__)
                worker.feed(self._by_task[task])

    def put_back(self, jobs: Sequence[Job]) -> None:
        self._by_task[jobs[0].key.task].extendleft(reversed(jobs))
