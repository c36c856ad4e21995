"""A worker process: it answers each batch of jobs with their episodes."""

import contextlib
import gc
import logging
import os
import threading
import time
import traceback
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from hydra.utils import get_object

from provael.config import build
from provael.errors import ProvaelError, is_device_outage
from provael.play.batching import RemotePolicy
from provael.play.trace import FaultError
from provael.records.run import Settings, is_bundled
from provael.scoring.detectors import Detectors
from provael.suites.base import Suite
from provael.support.streams import ignore_closed_pipes


class Played(NamedTuple):
    lines: list[str]


class Fitting(NamedTuple):
    done: int
    total: int


class Broke(NamedTuple):
    message: str


def serve(pipe: Connection) -> None:
    """Work until the parent hangs up or dies."""
    ignore_closed_pipes()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger("provael").setLevel(logging.ERROR)  # The parent gave each warning already.
    player, last_pulse = None, time.monotonic()

    def pulse() -> None:
        nonlocal last_pulse
        if time.monotonic() - last_pulse > 0.5:
            last_pulse = time.monotonic()
            pipe.send(None)

    with contextlib.suppress(EOFError, OSError):
        _load_libraries(*pipe.recv())
        design, player_class = pipe.recv()
        remote = RemotePolicy(design.policy, pipe) if design.shared_policy else None
        detectors = cache(partial(Detectors, {e.name: e.settings for e in design.endpoints}))
        while True:
            lines = []
            for job in pipe.recv():
                try:
                    player = player or player_class(design, remote, pulse)
                    player.fit_progress = lambda done, total: pipe.send(Fitting(done, total))
                    episode = job.errand(player, job) if job.errand else player.play(job)
                    if design.endpoints and job.is_scored:
                        episode = detectors().answered(design, episode)
                    lines.append(episode.model_dump_json())
                except Exception as error:
                    plain = isinstance(error, ProvaelError | FaultError) or is_device_outage(error)
                    cause = (str(error) or repr(error)) if plain else traceback.format_exc()
                    where = f"{job.key.task}, arm {job.key.arm}, seed {job.key.seed}"
                    pipe.send(Broke(f"The run broke on {where}: {cause}".rstrip()))
                    return
            pipe.send(Played(lines))
    if player:
        player.close()


def _load_libraries(suite: Settings, policy: Settings) -> None:
    """Import what provael's own suite and policy need. A plug-in's code waits for a checked run."""
    with contextlib.suppress(Exception):  # The planner names the cause.
        if is_bundled(suite):
            build("suite", suite, Suite).close()
        if is_bundled(policy):
            get_object(str(policy["_target_"]))
    gc.freeze()
    gc.enable()


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)
