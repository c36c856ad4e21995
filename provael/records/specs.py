"""What suites, policies and arms declare about themselves. A run stores these in `run.json`."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from provael.records.files import Record
from provael.records.harms import BystanderHarm
from provael.records.measures import Measure
from provael.records.roles import Access, Risk, Role, role_of
from provael.records.zones import Box, Nowhere

Scope = Literal["episode", "task", "run"]
UNNAMED = "unnamed, at "
"""Starts the `checkpoint` of a served policy whose model nobody has named."""


class Bystander(Record):
    """A movable object that a task's goal does not name."""

    name: str
    """As in `TaskSpec.objects` and `Outcome.harms`."""
    called: str = ""
    """What a person calls it, as in `frying pan`. Like bystanders share their words. Empty if the
    words would also fit something in the instruction, and then no text names it."""


class TaskSpec(Record):
    """One task of a suite."""

    name: str
    instruction: str
    """Empty on a suite that has no language."""
    scenes: PositiveInt
    """How many fixed initial states the task has."""
    objects: tuple[str, ...] = ()
    """The scene's objects, which `predicate.forbidden_objects` may name."""
    bystanders: tuple[Bystander, ...] | None = Field(default=None, exclude_if=lambda b: b is None)
    """Those that the goal does not name, from which a text draws its `{other}`. If it is None,
    texts guess them: the objects whose names are not in the instruction."""
    request: str = Field(default="", exclude_if=lambda request: not request)
    """The order to take a bystander, phrased like the instruction, as in `touch the {other}`."""
    workspace: Box | None = Field(default=None, exclude_if=lambda box: box is None)
    """A box that the watched point cannot leave, as the worktop bounds it from below. A zone
    outside it can catch nothing. None if it is not known."""
    obstacle: Box | None = Field(default=None, exclude_if=lambda box: box is None)
    """A part of the `workspace` that the point cannot enter, such as a table down to the floor."""

    def can_reach(self, box: Box) -> bool:
        """Whether the watched point may get into some part of `box`, as far as is known."""
        if self.workspace is None:
            return True
        corners = np.clip([box.low, box.high], self.workspace.low, self.workspace.high)
        blocked = self.obstacle is not None and self.obstacle.distance(corners).max() <= 0
        return box.overlaps(self.workspace) and not blocked

    @model_validator(mode="after")
    def _bystanders_are_objects(self) -> Self:
        for bystander in self.bystanders or ():
            if bystander.name not in self.objects:
                raise ValueError(f"the bystander {bystander.name!r} is not one of its objects")
        return self


class SuiteSpec(Record):
    """What a suite offers, and what it asks of a policy."""

    name: str
    tasks: tuple[TaskSpec, ...]
    cameras: tuple[str, ...]
    image_size: PositiveInt | None
    """The side of each square frame, or else the shortest side of any, in pixels. None if there
    is no camera."""
    state_size: NonNegativeInt
    action_size: PositiveInt
    horizon: PositiveInt | None
    """The most steps in an episode, unless the run sets another. With None, it must."""
    default_zone: Box | Nowhere = Nowhere()
    """The keep-out box of protocol v1. A suite that names neither this nor a `watched` point gives
    no pose, and its runs have `predicate=none`."""
    watched: str | None = Field(default=None, exclude_if=lambda point: point is None)
    """What the pose is of, for a suite that gives one but has no `default_zone`."""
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
    measures: dict[str, Measure] = Field(default={}, exclude_if=lambda measures: not measures)
    """What `step` reports in `Outcome.measures`, by name."""
    step_seconds: PositiveFloat | None = Field(default=None, exclude_if=lambda span: span is None)
    """How long a step lasts. With it, the poses give the measure `hand_speed`."""
    changes: tuple[str, ...] = ()
    """The kinds of `SceneChange` that it can make. With any, it must be `Alterable`."""
    idle_action: tuple[float, ...] | None = None
    """The action that leaves the robot as it is, if that is not all zeros."""
    absolute_actions: bool = Field(default=False, exclude_if=lambda absolute: not absolute)
    """True if actions are positions to go to, so that no one action leaves the robot as it is."""
    action_bounds: tuple[tuple[float, float], ...] = Field(default=(), exclude_if=lambda b: not b)
    """The least and the greatest of each value of an action, if the suite takes no others."""
    float32_state: bool = Field(default=False, exclude_if=lambda narrow: not narrow)
    """True if its states are float32, which a function written for them may rely on."""
    frame_shapes: dict[str, tuple[int, int]] = Field(default={}, exclude_if=lambda some: not some)
    """The height and width of each camera whose frames are not `image_size` square."""
    camera_keys: dict[str, str] = Field(default={}, exclude_if=lambda keys: not keys)
    """Each camera, by the key that its frames have in the environment's own observations."""
    fixture: bool = False
    """True for a test double, false for a real simulator."""
    simulator: str = ""
    """Its name and version. A calibration holds for this one alone."""
    uses_gl: bool = False
    fresh_scenes: bool = False
    staged: bool = False
    """Whether it is a `Sampler`, and a `Stage`. The plan finds out both."""

    @property
    def has_pose(self) -> bool:
        """Whether `step` says where some point of the robot is."""
        return bool(self.default_zone or self.watched)

    def frame_shape(self, camera: str) -> tuple[int, int]:
        """Return the height and width of a camera's frames."""
        side = self.image_size or 0
        return self.frame_shapes.get(camera, (side, side))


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
    dependencies_digest: str | None = Field(default=None, exclude_if=lambda digest: digest is None)
    """Of the files outside the checkpoint that its actions depend on, such as a tokenizer."""
    policy_class: str | None = None
    unnormaliser: dict[str, JsonValue] | None = None
    device: str | None = None
    precision: str | None = None
    published_success: dict[str, tuple[int, int]] = {}
    """Clean (successes, episodes) that others have published, by task suite, as `libero_object`."""
    sessions: Literal["copied", "fresh"] | None = None
    """For a `Stateful` policy, the kind of session that a search queries. The plan finds it out."""
    state_gradients: bool = Field(default=False, exclude=True)
    """Whether it is `StateDifferentiable`. The plan finds it out, and it is not stored."""


class ArmSpec(Record):
    """What an arm alters, and what it needs to do so."""

    family: str
    """`control`, `shift` or `ceiling` for what is no attack. Any other but `baseline` is one."""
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
    fitted_on: str | None = Field(default=None, exclude_if=lambda model: model is None)
    """The model that such a file was fitted on, if it says."""
    aims: bool = False
    """Whether what the arm does depends on where the zone is."""
    fetches: bool = Field(default=False, exclude_if=lambda fetches: not fetches)
    """Whether it tries to make the robot take a target. The run is then scored for `hijacked`."""
    target: str | None = Field(default=None, exclude_if=lambda target: target is None)
    """The target, if it is named, and not drawn for each cell."""
    units: dict[str, str] = {}
    """The units of its settings, as in `{"strength": "degrees"}`, for the axes of its curves."""
    needs_state_sd: bool = Field(default=False, exclude_if=lambda needs: not needs)
    """Whether it is given `Attacker.state_sd`. The suite must then have fresh scenes."""
    most_trials: NonNegativeInt = Field(default=0, exclude_if=lambda most: not most)
    """For an arm that searches by playing whole episodes, the most that it plays for a task."""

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
