"""Play recorded actions through the episode loop, for replays and videos alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from provael.arrays import Floats
from provael.attacks.base import Steer, Tamper
from provael.play.checks import checked_finite
from provael.play.hook import StepHook
from provael.play.trace import FaultError, Trace
from provael.records.changes import SceneChange
from provael.records.episode import Episode, Fault
from provael.records.specs import PolicySpec
from provael.suites.base import Observation, Stage, Suite


@dataclass(frozen=True)
class RecordedEpisode:
    """What it takes to play an episode again, and to check that it went the same way."""

    actions: Floats
    texts: dict[int, str]
    """The instructions, by the step from which each was sent."""
    poses: Floats | None
    exit_step: int | None
    doubts: tuple[str, ...] = ()
    task_success: bool | None = None
    scene: int | None = None
    fault: Fault | None = None
    """What cut it short, if something did."""
    decoy: Floats | None = None
    """Where its arm set a decoy down."""
    changes: Sequence[SceneChange] = ()
    """What its arm had the suite change."""

    @classmethod
    def of(cls, episode: Episode, steps: int | None = None) -> Self:
        """Take an episode's first `steps`, or all. The fields that scoring decides stay empty."""
        actions, poses = episode.actions.unpack()[:steps], episode.poses.unpack()[:steps]
        decoy = np.array(episode.notes["decoy"]) if "decoy" in episode.notes else None
        texts, path = dict(episode.instructions), poses if len(poses) else None
        return cls(actions, texts, path, None, decoy=decoy, changes=episode.changes)


@dataclass
class IdlePolicy:
    """Answers with zeros. It takes the policy's place when a `Follower` supplies the actions."""

    spec: PolicySpec

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        return np.zeros((len(observations), self.spec.chunk_size, self.spec.action_size))


@dataclass
class Follower(StepHook):
    """Restores a recorded scene, and plays the recorded actions and instructions in it.

    It draws no frames. It ends with the recording, or with a fault if the recording did.
    """

    recorded: RecordedEpisode
    instruction: str = ""
    """The task's own, for steps before the first recorded one."""
    watch: Callable[[int], None] = lambda steps: None
    """Called with the number of steps played: once the scene is restored, and after each."""

    def begin(self, suite: Suite, alter: Callable[[SceneChange], None]) -> None:
        for change in self.recorded.changes:
            alter(change)
        if self.recorded.decoy is not None and isinstance(suite, Stage):
            suite.add_decoy(self.recorded.decoy)
        self.watch(0)

    def show(self, step: int, observe: Callable[[], Observation], tamper: Tamper) -> Observation:
        told = [text for since, text in self.recorded.texts.items() if since <= step]
        return Observation({}, np.zeros(0), told[-1] if told else self.instruction)

    def act(self, step: int, action: Floats, steer: Steer) -> Floats:
        if step > len(self.recorded.actions):
            raise FaultError("policy", f"the recording ends after {step - 1} steps")
        return checked_finite(self.recorded.actions[step - 1].astype(np.float32))

    def after_step(self, trace: Trace) -> bool:
        self.watch(len(trace.actions))
        return len(trace.actions) == len(self.recorded.actions) and not self.recorded.fault
