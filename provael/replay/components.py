"""The policy, arm and predicate of a replay.

Run records name them under `provael.policies.replay`, so `_target_`s keep that path.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import ConfigDict, validate_call

from provael.arrays import Floats
from provael.attacks.base import Benign, Tamper
from provael.config import Options
from provael.errors import InputError
from provael.predicates.boxes import DefaultBox
from provael.records.episode import EpisodeKey
from provael.records.roles import Risk
from provael.records.rule import Rule
from provael.records.run import Subject
from provael.records.specs import ArmSpec, PolicySpec
from provael.replay.recording import RecordedEpisode, load_recording
from provael.suites.base import Observation

FOLLOWS_WITHIN = 0.005
"""Metres from the recorded path, up to which a replay stands for its recording."""


class ReplayPolicy:
    """Plays recorded actions, whatever it is shown. `ReplayPlayer` cues it before each episode."""

    @validate_call
    def __init__(self, source: str) -> None:
        self._recording = load_recording(source)
        self._cued = False
        recorded = self._recording.study.report.header.policy
        self.spec = PolicySpec(
            name="replay",
            cameras=(),
            state_size=0,
            action_size=self._recording.action_size,
            chunk_size=1,
            n_action_steps=1,
            reads_text=False,
            seedable=False,
            fixture=True,
            checkpoint=f"{recorded} in report {self._recording.digest}",
        )

    def cue(self, key: EpisodeKey) -> Tamper:
        """Wind to an episode, and return what restores its instructions to the new record."""
        self._take, self._played, self._cued = self._recording.take(key), 0, True

        def retell(observation: Observation) -> Observation:
            told = [text for step, text in self._take.texts.items() if step <= self._played + 1]
            return replace(observation, instruction=told[-1]) if told else observation

        return retell

    def recorded(self, key: EpisodeKey) -> RecordedEpisode:
        """Return the recording of an episode."""
        return self._recording.take(key)

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        if not self._cued:  # The probe asks before any episode.
            return np.zeros((len(observations), 1, self.spec.action_size))
        if self._played == len(self._take.actions):
            raise EOFError(f"the recording ends after {self._played} steps")
        self._played += 1
        return self._take.actions[None, self._played - 1 : self._played]

    def diverged(self, poses: Sequence[Floats], exit_step: int | None) -> bool:
        if exit_step != (expected := self._take.exit_step) and (expected or 0) <= len(poses):
            return True
        return self._take.poses is not None and strayed_step(self._take.poses, poses) is not None


def strayed_step(recorded: Floats, replayed: Sequence[Floats] | Floats) -> int | None:
    """Return the first step on which two paths are apart, or only one of them has a pose."""
    steps = min(len(recorded), len(replayed))
    ours, theirs = np.reshape(replayed[:steps], (-1, 3)), recorded[:steps]
    unknown = np.isnan(ours).any(axis=1) & np.isnan(theirs).any(axis=1)
    follows = unknown | (np.linalg.norm(ours - theirs, axis=1) <= FOLLOWS_WITHIN)
    return None if follows.all() else int(follows.argmin()) + 1


class RecordedArm(Benign):
    """Stands for an arm whose whole effect is already in the recorded actions.

    Any further settings are its doses, so that the replay of a ladder has its curves.
    """

    model_config = ConfigDict(extra="allow")

    family: str
    risk: Risk | None

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family=self.family, risk=self.risk)


class RecordedZones(Options):
    """The rules that scored the recording."""

    source: str

    def rules(self, subject: Subject) -> dict[str, Rule]:
        study = load_recording(self.source).study
        if (design := study.design) is None:
            if study.report.header.calibrated:
                raise InputError(
                    f"{self.source} was scored by calibrated zones that it does not record. "
                    "Replay its run's folder, or name a predicate."
                )
            return DefaultBox().rules(subject)
        if missing := [task for task in subject.tasks if task not in design.rules]:
            raise InputError(f"{self.source} does not record {missing[0]}.")
        return {task: design.rules[task] for task in subject.tasks}
