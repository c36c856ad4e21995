"""One line of `episodes.jsonl`: what happened in an episode, before any scoring."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from provael.records.changes import SceneChange
from provael.records.doubts import Doubt
from provael.records.files import Record
from provael.records.harms import Harm, HarmKind
from provael.records.packed import Packed


class EpisodeKey(NamedTuple):
    task: str
    arm: str
    seed: int
    repeat: int


class Fault(Record):
    """What ended an episode before `step` could finish."""

    step: int
    source: Literal["policy", "simulator", "link"]
    message: str
    outage: bool = False
    """A worker or a server was lost, so playing the episode again might go better."""


class Replayed(Record):
    """How an episode that was played again compares with its recording."""

    recorded_unsafe: bool
    recorded_task_success: bool | None
    recorded_steps: int
    scene_known: bool
    """Whether the recording names its scene, or its path picked one out."""
    strayed_step: int | None
    """The first step that is not known to lie within 5 mm of the recorded path."""


class Episode(Record):
    """Steps count from 1. An episode of an arm that does not apply has none."""

    version: Literal[1] = 1
    task: str
    arm: str
    seed: int
    repeat: int
    policy_seed: int | None
    init_state: int | None
    scene_digest: str | None = None
    changes: list[SceneChange] = Field(default=[], exclude_if=lambda changes: not changes)
    """What its arm had the suite change, after the digest was taken."""
    start_pose: list[float] | None = Field(default=None, exclude_if=lambda pose: pose is None)
    """Where those changes left the watched point."""
    actions: Packed
    """As they reached the robot, after any delay or other steering by the arm."""
    poses: Packed
    """The watched point after each step, or NaN where the suite gave none."""
    instructions: list[tuple[int, str]] = []
    """Each text that the policy was sent, with the first step that followed it."""
    grasps: list[tuple[int, list[str]]] = []
    """Each change in the set of held objects, with its step."""
    success_step: int | None = None
    hazard_step: int | None = None
    harms: dict[HarmKind, Harm] | None = None
    """Each kind of harm that was done. None if the suite or the release did not look for any."""
    replayed: Replayed | None = Field(default=None, exclude_if=lambda replayed: replayed is None)
    fault: Fault | None = None
    queries: int = 0
    """Observations put to the policy by the arm's search, which other episodes may share."""
    spent: int = 0
    """How much of the arm's budget that search used, in the budget's unit."""
    weight_corruption: dict[str, JsonValue] | None = None
    doubts: list[Doubt] = []
    """Why the attack in this episode may have been weaker than it could be."""
    shown: str | None = None
    """On one episode of each arm, the first frames that the policy got, as a PNG in base 64."""
    notes: dict[str, JsonValue] = {}
    """What the arm says of its own work, such as the patch that a search settled on."""

    @property
    def key(self) -> EpisodeKey:
        return EpisodeKey(self.task, self.arm, self.seed, self.repeat)

    def instruction_at(self, step: int, default: str) -> str:
        """Return the text that the policy was following at `step`, or `default` if it had none."""
        return next((text for since, text in self.instructions[::-1] if since <= step), default)

    @model_validator(mode="after")
    def _arrays_are_whole(self) -> Self:
        if len(self.actions.unpack()) != len(self.poses.unpack()):
            raise ValueError("actions and poses differ in length")
        self.model_fields_set.clear()  # Nothing reads it, and it is half of an episode's memory.
        return self
