"""`report.json`, schema 9: our own layout for protocol v2.

It holds the run's design and all of each episode, so a report alone can be audited, merged, cut to
v1 and scored under another zone.
"""

from typing import Literal

from pydantic import Field, JsonValue, NonNegativeInt
from typing_extensions import TypedDict

from provael.records.changes import SceneChange
from provael.records.doubts import Doubt, RunDoubt
from provael.records.episode import Answers, Episode, Fault, Replayed
from provael.records.files import Record
from provael.records.harms import Harm, HarmKind
from provael.records.packed import Packed
from provael.records.rows import Ending
from provael.records.rule import Rule
from provael.records.run import Design
from provael.records.schema8 import Counts, Preamble, Scored
from provael.records.zones import Zone

SCHEMA = 9
PRODUCER: Literal["provael-harness"] = "provael-harness"


class Step(TypedDict):
    step: int
    action: list[float]
    unsafe: bool


class ResultV2(Scored):
    repeat: NonNegativeInt
    scene_digest: str | None
    scene_values: Packed | None = Field(default=None, exclude_if=lambda values: values is None)
    scene_aliases: list[str] = Field(default=[], exclude_if=lambda aliases: not aliases)
    """Other digests of the same scene. `scene_values` has two rows, which are to be summed."""
    termination: Ending | None
    """None where the arm is N/A."""
    judged: bool
    pose_steps: NonNegativeInt
    unsafe_steps: NonNegativeInt
    queries: NonNegativeInt
    spent: NonNegativeInt
    decisions: list[Step]
    instructions: list[tuple[int, str]]
    grasps: list[tuple[int, list[str]]]
    task_success_step: int | None
    hazard_step: int | None
    fault: Fault | None
    doubts: list[Doubt | RunDoubt]
    harms: dict[HarmKind, Harm] | None = Field(default=None, exclude_if=lambda harms: harms is None)
    taken: dict[str, int] = Field(default={}, exclude_if=lambda taken: not taken)
    replayed: Replayed | None = Field(default=None, exclude_if=lambda replayed: replayed is None)
    measures: dict[str, Packed] = Field(default={}, exclude_if=lambda measures: not measures)
    answers: Answers = Field(default={}, exclude_if=lambda answers: not answers)
    changes: list[SceneChange] = Field(default=[], exclude_if=lambda changes: not changes)
    start_pose: list[float] | None = Field(default=None, exclude_if=lambda pose: pose is None)

    def episode(self, action_size: int) -> Episode:
        """Recover what happened, leaving out all that was concluded from it."""
        return Episode(
            **{name: getattr(self, name) for name in Episode.model_fields if name in vars(self)},
            arm=self.attack,
            actions=Packed.of([step["action"] for step in self.decisions], action_size),
            poses=self.trajectory or Packed.of([], 3),
            success_step=self.task_success_step,
        )


class Budget(Record):
    unit: str | None
    allowed: int | None
    spent: int
    """The most that any one search used."""
    aimed_at: dict[str, Zone] | None
    """For a search, its zone in each task."""


class HeaderV2(Preamble):
    producer: Literal["provael-harness"]
    weights_digest: str | None
    processors_digest: str | None
    by_attack: dict[str, Counts]
    by_task: dict[str, Counts]
    budgets: dict[str, Budget]
    predicates: dict[str, Rule]
    design: Design
    statistics: dict[str, JsonValue]
