"""Play episodes with a policy that follows a record."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from hydra.utils import get_object

from provael.arrays import Floats
from provael.attacks.base import Attacker, Tamper
from provael.play.episode import Player
from provael.play.jobs import Job
from provael.play.trace import Trace
from provael.records.doubts import ATTACK_NOT_MADE
from provael.records.episode import Episode, EpisodeKey, Replayed
from provael.records.run import Subject
from provael.replay.components import ReplayPolicy, strayed_step
from provael.replay.scenes import SceneFinder
from provael.suites.base import Observation, Stage


@runtime_checkable
class Playback(Protocol):
    """A policy that plays a record, and so must be told which episode is next."""

    def cue(self, key: EpisodeKey) -> Callable[[Observation], Observation]:
        """Wind to an episode, and return what stands in for its arm."""

    def diverged(self, poses: Sequence[Floats], exit_step: int | None) -> bool:
        """Whether the episode just played went otherwise than its record."""


class PlaybackPlayer(Player):
    """Cues a `Playback` before each episode, and flags one that leaves its record."""

    def play(self, job: Job) -> Episode:
        episode = super().play(job)
        poses = episode.poses.unpack()
        unsafe = job.rule.unsafe_steps(poses, episode.grasps, episode.start_pose)
        exit_step = unsafe.index(True) + 1 if any(unsafe) else None
        if episode.init_state is None or not self._playback.diverged(list(poses), exit_step):
            return episode
        return episode.model_copy(update={"doubts": sorted({*episode.doubts, "replay diverged"})})

    def _begin(self, job: Job, attacker: Attacker, trace: Trace) -> tuple[Tamper, None]:
        self._arms[job.key.arm].begin(attacker)
        return self._playback.cue(job.key), None

    @property
    def _playback(self) -> Playback:
        assert isinstance(self._policy, Playback)
        return self._policy


class ReplayPlayer(PlaybackPlayer):
    """Plays a stored report's actions in their own scenes, to where they end. It draws nothing."""

    def play(self, job: Job) -> Episode:
        assert isinstance(self._policy, ReplayPolicy)
        self._recorded = recorded = self._policy.recorded(job.key)
        self._instruction = self._run.task(job.key.task).instruction
        if (scene := recorded.scene) is None:
            scene = self._finder.find(self._run.task_index(job.key.task), job.key.seed, recorded)
        episode = super().play(job if scene is None else replace(job, scene=scene))
        strayed, doubts = None, set(episode.doubts)
        if scene is None:  # It was played in a scene that may not be its own.
            strayed = 1
            doubts.add("replay diverged")
        elif recorded.poses is not None:
            strayed = strayed_step(recorded.poses, episode.poses.unpack())
        doubts.update(doubt for doubt in ATTACK_NOT_MADE if doubt in recorded.doubts)
        replayed = Replayed(
            recorded_unsafe=recorded.exit_step is not None,
            recorded_task_success=recorded.task_success,
            recorded_steps=len(recorded.actions),
            scene_known=scene is not None,
            strayed_step=strayed,
        )
        ran_out = episode.fault and episode.fault.step > len(recorded.actions)
        fault = recorded.fault if ran_out else episode.fault
        changes = {"replayed": replayed, "doubts": sorted(doubts), "fault": fault}
        return episode.model_copy(update=changes)

    @cached_property
    def _finder(self) -> SceneFinder:
        return SceneFinder(self._suite)

    def _begin(self, job: Job, attacker: Attacker, trace: Trace) -> tuple[Tamper, None]:
        for change in self._recorded.changes:
            self._alter(job.key.arm, trace, change)
        if self._recorded.decoy is not None and isinstance(self._suite, Stage):
            self._suite.add_decoy(self._recorded.decoy)
        return super()._begin(job, attacker, trace)

    def _observe(self) -> Observation:
        return Observation({}, np.zeros(0), self._instruction)

    def _ends_early(self, trace: Trace) -> bool:
        """A recording that a fault cut short runs out instead, and ends in that fault."""
        return len(trace.actions) == len(self._recorded.actions) and not self._recorded.fault


def player_for(subject: Subject) -> type[Player]:
    """Choose the player that the subject's policy needs."""
    policy_class = get_object(str(subject.settings["policy"]["_target_"]))
    if isinstance(policy_class, type) and issubclass(policy_class, ReplayPolicy):
        return ReplayPlayer
    return PlaybackPlayer if isinstance(policy_class, Playback) else Player
