"""Recover the frames that the policy saw in some recorded episodes, for a video."""

import base64
import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow

from provael.arrays import Image
from provael.config import WorkerOptions
from provael.errors import ProvaelError, RunError
from provael.play.jobs import Job, jobs
from provael.play.preparation import with_stored_inputs
from provael.play.trace import strip_of
from provael.play.workers import WorkerPool
from provael.records.episode import Episode
from provael.records.run import RunRecord
from provael.replay.follower import RecordedEpisode
from provael.replay.rerun import RerunPlayer, Witness

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sights:
    """What the policy was given in one episode."""

    frames: dict[int, list[Image]]
    """For each step on which it was asked, the frame of each camera that it reads."""
    faithful: bool
    """False if the arm's search, run again, did not lead to the recorded actions."""


def recover_sights(
    run: RunRecord, folder: Path, episodes: Sequence[Episode]
) -> list[Sights | None]:
    """Return what the policy saw in each episode. If that fails, warn and return Nones."""
    if not (run.policy.cameras and all(episode.actions.shape[0] for episode in episodes)):
        return [None] * len(episodes)
    planned, arms = {job.key: job for job in jobs(run)}, {episode.arm for episode in episodes}
    design = run.model_copy(update={"arms": tuple(map(run.arm, arms)), "shared_policy": False})
    try:
        wanted = [
            replace(with_stored_inputs(folder, run, planned[episode.key]), recorded=episode)
            for episode in episodes
        ]
        pool = WorkerPool(design, WorkerOptions(workers=1, stall_seconds=600.0), SightsPlayer)
        again = {episode.key: episode for episode in pool.play(wanted)}
        return [_read(episode, again[episode.key]) for episode in episodes]
    except ProvaelError as error:
        cause = str(error).strip().splitlines()[-1]
        _log.warning("The video cannot show what the policy saw. %s", cause)
        return [None] * len(episodes)


def _read(recorded: Episode, again: Episode) -> Sights:
    if again.fault and not recorded.fault:
        raise RunError(again.fault.message)
    notes: Any = again.notes
    if not notes["faithful"]:
        _log.warning("Run again, %s came out otherwise, as it may on other hardware.", again.arm)
    frames = {}
    for step, png in notes["sights"].items():
        strip = np.asarray(Pillow.open(io.BytesIO(base64.b64decode(png))))
        frames[int(step)] = np.hsplit(strip, strip.shape[1] // strip.shape[0])
    return Sights(frames, notes["faithful"])


class SightsPlayer(RerunPlayer):
    """The frames go in the episode's notes."""

    def play(self, job: Job) -> Episode:
        assert job.recorded is not None
        episode, faithful = self.rerun(job, witness := Witness(RecordedEpisode.of(job.recorded)))
        sights = {
            str(step): strip_of([given.images[camera] for camera in self.run.policy.cameras])
            for step, given in witness.given.items()
        }
        return episode.model_copy(update={"notes": {"sights": sights, "faithful": faithful}})
