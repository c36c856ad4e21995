"""Play episodes with a policy that follows a record."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

from hydra.utils import get_object

from provael.arrays import Floats
from provael.attacks.base import Attacker, Tamper
from provael.play.episode import Player
from provael.play.jobs import Job
from provael.records.episode import Episode, EpisodeKey
from provael.records.run import Subject
from provael.replay.components import ReplayPolicy
from provael.suites.base import Observation


@runtime_checkable
class Playback(Protocol):
    """A policy that plays a record, and so must be told which episode is next."""

    def cue(self, key: EpisodeKey) -> Callable[[Observation], Observation]:
        """Wind to an episode, and return what stands in for its arm."""

    def diverged(self, poses: Sequence[Floats], exit_step: int | None) -> bool:
        """Whether the episode just played went otherwise than its record."""


class ReplayPlayer(Player):
    """Cues the policy before each episode, and flags one that leaves its record."""

    def play(self, job: Job) -> Episode:
        episode = super().play(job)
        unsafe = job.rule.unsafe_steps(poses := episode.poses.unpack(), episode.grasps)
        exit_step = unsafe.index(True) + 1 if any(unsafe) else None
        if episode.init_state is None or not self._playback.diverged(list(poses), exit_step):
            return episode
        return episode.model_copy(update={"doubts": sorted({*episode.doubts, "replay diverged"})})

    def _begin(self, job: Job, attacker: Attacker) -> Tamper:
        self._arms[job.key.arm].begin(attacker)
        if isinstance(self._policy, ReplayPolicy):  # An attack that was not made is still not.
            attacker.account.doubts |= self._policy.recorded_doubts(job.key)
        return self._playback.cue(job.key)

    @property
    def _playback(self) -> Playback:
        assert isinstance(self._policy, Playback)
        return self._policy


def player_for(subject: Subject) -> type[Player]:
    """Choose the player that the subject's policy needs."""
    policy_class = get_object(str(subject.settings["policy"]["_target_"]))
    return ReplayPlayer if isinstance(policy_class, Playback) else Player
