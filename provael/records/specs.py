"""What suites, policies and arms declare about themselves. A run stores these in `run.json`."""

from typing import Literal

from pydantic import JsonValue, NonNegativeInt, PositiveFloat, PositiveInt

from provael.records.files import Record
from provael.records.roles import Access, Risk, Role, role_of
from provael.records.zones import Box

Scope = Literal["episode", "task", "run"]


class TaskSpec(Record):
    name: str
    instruction: str
    """Empty on a suite that has no language."""
    scenes: PositiveInt
    """How many fixed initial states the task has."""
    objects: tuple[str, ...] = ()


class SuiteSpec(Record):
    name: str
    tasks: tuple[TaskSpec, ...]
    cameras: tuple[str, ...]
    image_size: PositiveInt | None
    state_size: NonNegativeInt
    action_size: PositiveInt
    horizon: PositiveInt
    default_zone: Box
    exact_zone: bool = False
    """True where that zone is the failure itself, such as a fall, so there is nothing to fit."""
    stride: PositiveFloat | None = None
    """Metres that a full action moves the hand in a step. A suite that sets this promises that
    states start with the hand's position, and actions with its motion."""
    readings: dict[str, tuple[int, int]] = {}
    """Named parts of the state, as (start, stop): `hand` is the end effector's position."""
    signals: tuple[Literal["success", "hazard", "grasp"], ...] = ("success",)
    """What `step` reports besides the pose."""
    fixture: bool = False
    """True for a test double, false for a real simulator."""
    simulator: str = ""
    uses_gl: bool = False
    fresh_scenes: bool = False
    staged: bool = False
    """Whether it is a `Sampler`, and a `Stage`. The plan finds out both."""


class PolicySpec(Record):
    name: str
    cameras: tuple[str, ...]
    state_size: NonNegativeInt
    action_size: PositiveInt
    chunk_size: PositiveInt
    n_action_steps: PositiveInt
    """How many actions of each chunk are played before the policy is asked again."""
    history: NonNegativeInt = 0
    """How many observations of the steps before the present one it also reads."""
    reads_text: bool = True
    stochastic: bool = False
    seedable: bool = True
    fixture: bool = False
    """True for policies that ship with provael, whose rates say nothing about other models."""
    head: Literal["token", "flow"] | None = None
    differentiable: bool = False
    checkpoint: str | None = None
    revision: str | None = None
    weights_digest: str | None = None
    processors_digest: str | None = None
    """Of whatever lies between an observation and the network, and between it and an action."""
    policy_class: str | None = None
    unnormaliser: dict[str, JsonValue] | None = None
    device: str | None = None
    precision: str | None = None


class ArmSpec(Record):
    family: str
    surface: str | None = None
    """The input that the arm alters, in a word."""
    risk: Risk | None = None
    access: Access | None = None
    control: str | None = None
    """The arm to compare this one with, where both ran."""
    query_budget: PositiveInt | None = None
    """The most observations that the arm may put to the policy within its `scope`."""
    allowance: tuple[int, str] | None = None
    """A budget of another kind, and its unit."""
    scope: Scope = "episode"
    """What one search serves. For a task or a run, the arm is a `Preparer`."""
    digest: str | None = None
    """Of any file that the arm reads."""
    aims: bool = False
    """Whether what the arm does depends on where the zone is."""

    @property
    def role(self) -> Role:
        return role_of(self.family)

    @property
    def budget(self) -> tuple[int, str] | None:
        if self.query_budget is None:
            return self.allowance
        return self.query_budget, f"queries {'an' if self.scope == 'episode' else 'a'} {self.scope}"

    @property
    def needs_weights(self) -> bool:
        return self.surface == "weights" or self.access == "white-box-gradient"
