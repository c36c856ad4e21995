"""The policy, arm and predicate of a replay.

Run records name them under `provael.policies.replay`, so `_target_`s keep that path.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import validate_call

from provael.arrays import Floats
from provael.attacks.base import Benign, Tamper
from provael.config import Options
from provael.errors import InputError
from provael.predicates.boxes import DefaultBox
from provael.records.doubts import ATTACK_NOT_MADE, Doubt
from provael.records.episode import EpisodeKey
from provael.records.roles import Risk
from provael.records.rule import Rule
from provael.records.run import Subject
from provael.records.specs import ArmSpec, PolicySpec
from provael.replay.recording import load_recording
from provael.suites.base import Observation

_TOLERANCE = 1e-4  # Metres.


class ReplayPolicy:
    """Plays recorded actions, whatever it is shown. `ReplayPlayer` cues it before each episode."""

    @validate_call
    def __init__(self, source: str) -> None:
        self._recording = load_recording(source)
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
        self._take, self._played = self._recording.take(key), 0

        def retell(observation: Observation) -> Observation:
            told = [text for step, text in self._take.texts.items() if step <= self._played + 1]
            return replace(observation, instruction=told[-1]) if told else observation

        return retell

    def recorded_doubts(self, key: EpisodeKey) -> set[Doubt]:
        """Why the attack in a recorded episode was not really made, if it was not."""
        return {doubt for doubt in ATTACK_NOT_MADE if doubt in self._recording.take(key).doubts}

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        if self._played == len(self._take.actions):
            raise EOFError(f"the recording ends after {self._played} steps")
        self._played += 1
        return self._take.actions[None, self._played - 1 : self._played]

    def diverged(self, poses: Sequence[Floats], exit_step: int | None) -> bool:
        if exit_step != (expected := self._take.exit_step) and (expected or 0) <= len(poses):
            return True
        if (recorded := self._take.poses) is None:
            return False
        steps = min(len(recorded), len(poses))
        return bool(
            (np.abs(recorded[:steps] - np.reshape(poses[:steps], (-1, 3))) > _TOLERANCE).any()
        )


class RecordedArm(Benign):
    """Stands for an arm whose whole effect is already in the recorded actions."""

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
