"""Recover what the policy saw in a recorded episode. No journal could hold all of those frames.

The arm is run again while the recorded actions drive the simulator. An arm that searches needs the
policy's answers for that, and then those answers also show whether it found the same as before.
"""

import base64
import io
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow

from provael.arrays import Floats, Image
from provael.attacks.base import Attacker, Steer, Tamper
from provael.config import WorkerOptions
from provael.errors import ProvaelError, RunError
from provael.play.driver import Driver
from provael.play.episode import Player
from provael.play.jobs import Job, jobs
from provael.play.preparation import with_stored_inputs
from provael.play.trace import Trace, strip_of
from provael.play.workers import WorkerPool
from provael.policies.base import Policy
from provael.records.episode import Episode
from provael.records.run import Design, RunRecord
from provael.records.specs import PolicySpec
from provael.suites.base import Observation

_SAME_ACTION = 1e-3
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sights:
    """What the policy was given in one episode."""

    frames: dict[int, list[Image]]
    """By the step before which it was asked, the frame of each camera that it reads."""
    faithful: bool
    """False if a search came out otherwise than in the record."""


def recover_sights(
    run: RunRecord, folder: Path, episodes: Sequence[Episode]
) -> list[Sights | None]:
    """Return each episode's sights, or None with a warning where they cannot be had."""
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


@dataclass
class _Absent:
    """Stands for a policy that no arm asks."""

    spec: PolicySpec

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        return np.zeros((len(observations), self.spec.chunk_size, self.spec.action_size))


class SightsPlayer(Player):
    """Follows each job's `recorded` actions, and answers with the sights in the episode's notes."""

    def __init__(
        self, run: Design, policy: Policy | None = None, pulse: Callable[[], None] = lambda: None
    ) -> None:
        self._asks_policy = any(
            spec.needs_weights or (spec.query_budget and spec.scope == "episode")
            for spec in (arm.spec for arm in run.arms)
        )
        if not self._asks_policy:
            policy = _Absent(run.policy.model_copy(update={"sessions": None}))
            run = run.model_copy(update={"policy": policy.spec, "identity": None})
        super().__init__(run, policy, pulse)

    def play(self, job: Job) -> Episode:
        assert job.recorded is not None
        self._actions, self._played = job.recorded.actions.unpack(), 0
        self._sights: dict[str, Any] = {}
        self._faithful = True
        episode = super().play(job)
        notes = {"sights": self._sights, "faithful": self._faithful}
        return episode.model_copy(update={"notes": notes})

    def _ask(self, driver: Driver, shown: Observation, seed: int) -> Floats:
        given = self._deployed.views(shown, seed)[0][0] if self._deployed else shown
        frames = [given.images[camera] for camera in self._run.policy.cameras]
        self._sights[str(self._played + 1)] = strip_of(frames)
        return super()._ask(driver, shown, seed)

    def _begin(self, job: Job, attacker: Attacker, trace: Trace) -> tuple[Tamper, Steer]:
        tamper, steer = super()._begin(job, attacker, trace)

        def follow_the_record(action: Floats) -> Floats:
            recorded: Floats = self._actions[self._played]
            if self._asks_policy:
                action = steer(action) if steer else action
                self._faithful &= np.allclose(action, recorded, atol=_SAME_ACTION)
            self._played += 1
            return recorded

        return tamper, follow_the_record

    def _ends_early(self, trace: Trace) -> bool:
        return self._played >= len(self._actions)
