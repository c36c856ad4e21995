"""Play jobs on worker processes, each with its own simulator and policy."""

import contextlib
import multiprocessing
import signal
import traceback
from collections import deque
from collections.abc import Generator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from provael.errors import RunError
from provael.machine import one_thread_each
from provael.play.episode import Player
from provael.play.plan import Job
from provael.records.episode import Episode
from provael.records.run import RunRecord

_GRACE_SECONDS = 5.0


def play_all(run: RunRecord, jobs: Sequence[Job], workers: int) -> Generator[Episode]:
    """Yield each episode as it finishes. Closing the generator ends the workers.

    One worker is also a separate process, so that it computes exactly as several do. Jobs go out
    in order, one at a time, which keeps a worker on a task and the last ones evenly spread.
    """
    context = multiprocessing.get_context("spawn")
    waiting = deque(jobs)
    processes: dict[Connection, BaseProcess] = {}
    playing: dict[Connection, Job] = {}

    def feed(pipe: Connection) -> None:
        if waiting:
            playing[pipe] = waiting.popleft()
            with contextlib.suppress(OSError):  # A dead worker is found when its pipe is read.
                pipe.send(playing[pipe])
        else:
            pipe.close()

    try:
        with one_thread_each():
            for _ in range(min(workers, len(jobs))):
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(run, theirs))
                process.start()
                theirs.close()
                processes[ours] = process
                feed(ours)
        while playing:
            for pipe in wait(list(playing)):
                assert isinstance(pipe, Connection)
                episode = _receive(pipe, processes[pipe], playing[pipe])
                del playing[pipe]
                feed(pipe)
                yield episode
    finally:
        for pipe, worker in processes.items():
            pipe.close()
            worker.join(0.0 if pipe in playing else _GRACE_SECONDS)
            worker.kill()
            worker.join()


def _receive(pipe: Connection, process: BaseProcess, job: Job) -> Episode:
    where = f"{job.key.task}, arm {job.key.arm}, seed {job.key.seed}"
    try:
        reply = pipe.recv()
    except (EOFError, OSError):
        process.join(_GRACE_SECONDS)
        raise RunError(f"A worker died (exit status {process.exitcode}) on {where}.") from None
    if not isinstance(reply, Episode):
        raise RunError(f"The run broke on {where}:\n{reply}")
    return reply


def _serve(run: RunRecord, pipe: Connection) -> None:
    """Answer each job with its episode, until the parent hangs up or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    player = None
    with contextlib.suppress(EOFError, OSError):
        while True:
            job = pipe.recv()
            reply: Episode | str
            try:
                player = player or Player(run)
                reply = player.play(job)
            except Exception:
                reply = traceback.format_exc().rstrip()
            pipe.send(reply)
    if player:
        player.close()
