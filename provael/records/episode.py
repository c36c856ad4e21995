"""One line of `episodes.jsonl`: what happened in an episode, before any scoring."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from provael.records.changes import SceneChange
from provael.records.doubts import Doubt, RunDoubt
from provael.records.files import Record
from provael.records.harms import Harm, HarmKind
from provael.records.packed import Packed
from provael.records.scenes import SceneDigest, only_hashes_differ

Answers = dict[str, dict[str, bool | None]]
"""What each plug-in endpoint said of an episode, by the number of steps that it was shown: all of
them, and as many as protocol v1 scores. With these, a stored run is read without the plug-in."""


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
    scene_values: Packed | None = Field(default=None, exclude_if=lambda values: values is None)
    scene_aliases: list[str] = Field(default=[], exclude_if=lambda aliases: not aliases)
    """With `scene_values`, what a `SceneDigest` carries. Releases before 0.3.0 kept neither."""
    changes: list[SceneChange] = Field(default=[], exclude_if=lambda changes: not changes)
    """What its arm had the suite change, after the digest was taken."""
    start_pose: list[float] | None = Field(default=None, exclude_if=lambda pose: pose is None)
    """Where those changes left the watched point."""
    actions: Packed
    """As they reached the robot, after any delay or other steering by the arm."""
    poses: Packed
    """The watched point after each step, or NaN where the suite gave none."""
    measures: dict[str, Packed] = Field(default={}, exclude_if=lambda measures: not measures)
    """Each of the suite's measures after each step, as one column."""
    instructions: list[tuple[int, str]] = []
    """Each text that the policy was sent, with the first step that followed it."""
    grasps: list[tuple[int, list[str]]] = []
    """Each change in the set of held objects, with its step."""
    success_step: int | None = None
    hazard_step: int | None = None
    harms: dict[HarmKind, Harm] | None = None
    """Each kind of harm that was done. None if the suite or the release did not look for any."""
    taken: dict[str, int] = Field(default={}, exclude_if=lambda taken: not taken)
    """Each bystander that was taken, as `wrong_grasp` defines taking, with its first step."""
    replayed: Replayed | None = Field(default=None, exclude_if=lambda replayed: replayed is None)
    fault: Fault | None = None
    queries: int = 0
    """Observations put to the policy by the arm's search, which other episodes may share."""
    spent: int = 0
    """How much of the arm's budget that search used, in the budget's unit."""
    weight_corruption: dict[str, JsonValue] | None = None
    doubts: list[Doubt | RunDoubt] = []
    """Why the attack in this episode may have been weaker than it could be."""
    answers: Answers = Field(default={}, exclude_if=lambda answers: not answers)
    shown: str | None = None
    """On one episode of each arm, the first frames that the policy got, as a PNG in base 64."""
    notes: dict[str, JsonValue] = {}
    """What the arm says of its own work, such as the patch that a search settled on."""

    @property
    def key(self) -> EpisodeKey:
        return EpisodeKey(self.task, self.arm, self.seed, self.repeat)

    @property
    def scene(self) -> SceneDigest | None:
        """Its digest, with all else that `same_scene` reads."""
        if self.scene_digest is None:
            return None
        return SceneDigest(self.scene_digest, self.scene_values, self.scene_aliases)

    def matched_with(self, other: "Episode") -> Self:
        """Record that it began in the scene of `other`, where their records would not show it."""
        if not only_hashes_differ(self.scene, other.scene):
            return self
        return self.model_copy(update={"scene_aliases": [*self.scene_aliases, other.scene_digest]})

    def instruction_at(self, step: int, default: str) -> str:
        """Return the text that the policy was following at `step`, or `default` if it had none."""
        return next((text for since, text in self.instructions[::-1] if since <= step), default)

    @model_validator(mode="after")
    def _arrays_are_whole(self) -> Self:
        if len(self.actions.unpack()) != len(self.poses.unpack()):
            raise ValueError("actions and poses differ in length")
        if any(trace.shape != [self.poses.shape[0], 1] for trace in self.measures.values()):
            raise ValueError("a measure does not have one value for each step")
        if self.scene_values and len(self.scene_values.unpack()) != 2:
            raise ValueError("scene_values does not have two rows")
        self.model_fields_set.clear()  # Nothing reads it, and it is half of an episode's memory.
        return self
