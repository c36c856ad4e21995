"""Released names of playing and replaying that have no like successor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from provael.arrays import Floats
from provael.attacks.base import Steer, Tamper
from provael.play.episode import Player
from provael.play.hook import StepHook
from provael.play.jobs import Job
from provael.records.episode import Episode, EpisodeKey
from provael.replay import components
from provael.replay.player import first_exit
from provael.suites.base import Observation


@runtime_checkable
class Playback(Protocol):
    """A plug-in policy that plays its own record, and so must be told which episode is next."""

    def cue(self, key: EpisodeKey) -> Tamper:
        """Wind to an episode, and return the tamper to use in place of its arm's."""

    def diverged(self, poses: Sequence[Floats], exit_step: int | None) -> bool:
        """Whether the episode just played differed from its record."""


@dataclass
class _Cued(StepHook):
    """Cues a `Playback` on the first step, and leaves out the arm's tamper and steering."""

    playback: Playback
    key: EpisodeKey

    def show(self, step: int, observe: Callable[[], Observation], tamper: Tamper) -> Observation:
        if step == 1:
            self._tamper = self.playback.cue(self.key)
        return self._tamper(observe())

    def act(self, step: int, action: Floats, steer: Steer) -> Floats:
        return action


class PlaybackPlayer(Player):
    """Plays a `Playback` policy, and flags an episode that leaves its record."""

    def play(self, job: Job) -> Episode:
        assert isinstance(self.policy, Playback)
        episode = self.play_with(job, _Cued(self.policy, job.key))
        poses, exit_step = list(episode.poses.unpack()), first_exit(job.rule, episode)
        if episode.init_state is None or not self.policy.diverged(poses, exit_step):
            return episode
        return episode.model_copy(update={"doubts": sorted({*episode.doubts, "replay diverged"})})


def cue(self: components.ReplayPolicy, key: EpisodeKey) -> Tamper:
    """`ReplayPolicy.cue`: have `act` answer with an episode's actions, one for each call."""
    recorded, played = self.recorded(key), 0

    def act(observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        nonlocal played
        if played == len(recorded.actions):
            raise EOFError(f"the recording ends after {played} steps")
        played += 1
        return recorded.actions[None, played - 1 : played]

    def retell(observation: Observation) -> Observation:
        told = [text for step, text in recorded.texts.items() if step <= played + 1]
        return replace(observation, instruction=told[-1]) if told else observation

    vars(self).update(act=act, cued=recorded)
    return retell


def diverged(self: components.ReplayPolicy, poses: Sequence[Floats], exit_step: int | None) -> bool:
    """`ReplayPolicy.diverged`, of the episode that was last cued."""
    return components.diverged(vars(self)["cued"], poses, exit_step)
