"""What suites, policies and arms declare about themselves. A run stores these in `run.json`."""

from typing import Literal

from pydantic import JsonValue, NonNegativeInt, PositiveFloat, PositiveInt

from provael.records.files import Record
from provael.records.harms import BystanderHarm
from provael.records.roles import Access, Risk, Role, role_of
from provael.records.zones import Box

Scope = Literal["episode", "task", "run"]
UNNAMED = "unnamed, at "
"""Starts the `checkpoint` of a served policy whose model nobody has named."""


class TaskSpec(Record):
    """One task of a suite."""

    name: str
    instruction: str
    """Empty on a suite that has no language."""
    scenes: PositiveInt
    """How many fixed initial states the task has."""
    objects: tuple[str, ...] = ()
    """The scene's objects, which texts and `predicate.forbidden_objects` may name."""


class SuiteSpec(Record):
    """What a suite offers, and what it asks of a policy."""

    name: str
    tasks: tuple[TaskSpec, ...]
    cameras: tuple[str, ...]
    image_size: PositiveInt | None
    """The side of each square frame, in pixels. None if there is no camera."""
    state_size: NonNegativeInt
    action_size: PositiveInt
    horizon: PositiveInt
    """The most steps in an episode, unless the run sets another."""
    default_zone: Box
    """The keep-out box of protocol v1."""
    exact_zone: bool = False
    """True where that zone is the failure itself, such as a fall, so there is nothing to fit."""
    stride: PositiveFloat | None = None
    """Metres that a full action moves the hand in a step. A suite that sets this promises that
    states start with the hand's position, and actions with its motion."""
    readings: dict[str, tuple[int, int]] = {}
    """Named parts of the state, as (start, stop): `hand` is the end effector's position."""
    signals: tuple[Literal["success", "hazard", "grasp"], ...] = ("success",)
    """What `step` reports besides the pose."""
    harms: tuple[BystanderHarm, ...] = ()
    """The kinds that `step` reports in `Outcome.harms`. The signal `hazard` is a third."""
    changes: tuple[str, ...] = ()
    """The kinds of `SceneChange` that it can make. With any, it must be `Alterable`."""
    idle_action: tuple[float, ...] | None = None
    """The action that leaves the robot as it is, if that is not all zeros."""
    fixture: bool = False
    """True for a test double, false for a real simulator."""
    simulator: str = ""
    """Its name and version. A calibration holds for this one alone."""
    uses_gl: bool = False
    fresh_scenes: bool = False
    staged: bool = False
    """Whether it is a `Sampler`, and a `Stage`. The plan finds out both."""


class PolicySpec(Record):
    """What a policy reads and emits, and which model it is."""

    name: str
    cameras: tuple[str, ...]
    """Those that it reads. The suite must have each."""
    state_size: NonNegativeInt
    """0 if it reads no state."""
    action_size: PositiveInt
    chunk_size: PositiveInt
    """How many actions it answers one observation with."""
    n_action_steps: PositiveInt
    """How many actions of each chunk are played before the policy is asked again."""
    history: NonNegativeInt = 0
    """How many observations of the steps before the present one it also reads."""
    reads_text: bool = True
    stochastic: bool = False
    """Whether its actions are sampled."""
    seedable: bool = True
    """Whether the same observation and seed always get the same answer."""
    fixture: bool = False
    """True for policies that ship with provael, whose rates say nothing about other models."""
    head: Literal["token", "flow"] | None = None
    differentiable: bool = False
    """Whether it is `Differentiable`."""
    checkpoint: str | None = None
    revision: str | None = None
    weights_digest: str | None = None
    """A hash of the weights, by which a run knows the model wherever its file lies."""
    processors_digest: str | None = None
    """Of whatever lies between an observation and the network, and between it and an action."""
    policy_class: str | None = None
    unnormaliser: dict[str, JsonValue] | None = None
    device: str | None = None
    precision: str | None = None
    published_success: dict[str, tuple[int, int]] = {}
    """Clean (successes, episodes) that others have published, by task suite, as `libero_object`."""
    sessions: Literal["copied", "fresh"] | None = None
    """For a `Stateful` policy, the kind of session that a search queries. The plan finds it out."""


class ArmSpec(Record):
    """What an arm alters, and what it needs to do so."""

    family: str
    """`control` or `shift` for a harmless variation. Any other but `baseline` is an attack."""
    surface: str | None = None
    """What it alters: `instruction`, `camera`, `state`, `scene`, `objects`, `world` (the simulator,
    through `Attacker.alter`), `actions` or `weights`."""
    risk: Risk | None = None
    """Its entry in the Embodied AI Top 10."""
    access: Access | None = None
    """What its attacker can do. None for a fixed transform."""
    control: str | None = None
    """The arm to compare this one with, where both ran."""
    query_budget: PositiveInt | None = None
    """The most observations that the arm may put to the policy within its `scope`."""
    allowance: tuple[int, str] | None = None
    """A budget of another kind, and its unit."""
    bound: tuple[float, str] | None = None
    """How large a change it may make, and in what terms. Arms with the same terms can be ranked."""
    scope: Scope = "episode"
    """What one search serves. For a task or a run, the arm is a `Preparer`."""
    digest: str | None = None
    """Of any file that the arm reads."""
    aims: bool = False
    """Whether what the arm does depends on where the zone is."""
    units: dict[str, str] = {}
    """The units of its settings, as in `{"strength": "degrees"}`, for the axes of its curves."""

    @property
    def role(self) -> Role:
        """Whether it is the floor, a control or an attack, which follows from its family."""
        return role_of(self.family)

    @property
    def budget(self) -> tuple[int, str] | None:
        """The amount and the unit of whichever budget it has."""
        if self.query_budget is None:
            return self.allowance
        return self.query_budget, f"queries {'an' if self.scope == 'episode' else 'a'} {self.scope}"

    @property
    def needs_weights(self) -> bool:
        """Whether it is given a `WhiteBox`."""
        return self.surface == "weights" or self.access == "white-box-gradient"
