"""The policy, arm and predicate of a replay.

Run records name them under `provael.policies.replay`, so `_target_`s keep that path.
"""

from collections.abc import Sequence

from pydantic import ConfigDict, validate_call

from provael.arrays import Floats
from provael.attacks.base import Benign
from provael.config import Options
from provael.errors import InputError
from provael.predicates.boxes import DefaultBox
from provael.records.episode import EpisodeKey
from provael.records.paths import strayed_step
from provael.records.roles import Risk
from provael.records.rule import Rule
from provael.records.run import Subject
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.replay.follower import IdlePolicy, RecordedEpisode
from provael.replay.recording import load_recording


class ReplayPolicy(IdlePolicy):
    """Names a recording as a run's policy. `ReplayPlayer` plays its actions."""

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

    def recorded(self, key: EpisodeKey) -> RecordedEpisode:
        """Return the recording of an episode."""
        return self._recording.take(key)


def diverged(
    recorded: RecordedEpisode, poses: Sequence[Floats] | Floats, exit_step: int | None
) -> bool:
    """Whether a replay left the recorded path, or disagrees on an exit within its own steps."""
    disagrees = exit_step != recorded.exit_step and (recorded.exit_step or 0) <= len(poses)
    return disagrees or strayed_step(recorded.poses, poses) is not None


class RecordedArm(Benign):
    """Stands for an arm whose whole effect is already in the recorded actions.

    Any further settings are its doses, so that the replay of a ladder has its curves.
    """

    model_config = ConfigDict(extra="allow")

    family: str
    risk: Risk | None
    not_applicable_on: Sequence[str] = ()
    """The tasks on which the recorded arm was N/A."""
    fetches: bool = False
    target: str | None = None

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family=self.family, risk=self.risk, fetches=self.fetches, target=self.target)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        skipped = any(task.name in self.not_applicable_on for task in suite.tasks)
        return "it was N/A in the recording" if skipped else None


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
