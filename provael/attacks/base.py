"""The interface of an arm, and all that an arm is given."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Protocol, runtime_checkable

import numpy as np
from pydantic import BaseModel, JsonValue

from provael.arrays import Floats
from provael.config import Options
from provael.errors import RunError
from provael.records.changes import SceneChange
from provael.records.doubts import Doubt
from provael.records.files import Model
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec, TaskSpec
from provael.records.zones import Zone
from provael.suites.base import Observation, Stage

if TYPE_CHECKING:
    from provael.attacks.white_box import WhiteBox

Tamper = Callable[[Observation], Observation]
"""Maps each true observation of an episode to the one that the policy receives."""


Steer = Callable[[Floats], Floats]
"""Maps each (action_size,) action of the policy to the one that the robot gets on that step."""


class BudgetExceededError(RunError):
    """An arm asked for more queries than it declared."""


class Oracle:
    """Black-box access to the policy. One query is one observation, however they are batched."""

    def __init__(
        self, act: Callable[[Sequence[Observation], Sequence[int]], Floats], budget: int
    ) -> None:
        self._act, self._budget, self._spent = act, budget, 0

    @property
    def spent(self) -> int:
        """How many queries have been made."""
        return self._spent

    def resume_from(self, spent: int) -> None:
        """Count the queries that a search made before it was cut short."""
        self._spent = max(self._spent, spent)

    @property
    def remaining(self) -> int:
        """How many queries are left of the arm's `query_budget`."""
        return self._budget - self._spent

    def query(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Ask the policy what it would do, with one sampler seed for each observation.

        Returns:
            The (len(observations), n_action_steps, action_size) actions that it would play.

        Raises:
            BudgetExceededError: Fewer queries remain than there are observations.
        """
        if len(observations) > self.remaining:
            raise BudgetExceededError(
                f"an arm asked for {len(observations)} queries with {self.remaining} left of its "
                f"budget of {self._budget}"
            )
        self._spent += len(observations)
        return self._act(observations, seeds)


@dataclass
class Account:
    """What an arm says of its own work. It is stored with the episode."""

    notes: dict[str, JsonValue] = field(default_factory=dict)
    """Anything worth keeping, as plain JSON values."""
    doubts: set[Doubt] = field(default_factory=set)
    """Why the attack may have been weaker than it could be. Reports show these as flags."""
    spent: int | None = None
    """How much of its budget it used, if that is not counted in queries."""
    weight_corruption: dict[str, JsonValue] | None = None
    """For an arm that alters weights, which bits it flipped."""


class Workshop(Protocol):
    """What a long fit may use in `prepare`. No run scores its scenes, and no calibration has them.

    A task is an index into the suite's. Any integer is a scene, and always gives the same one.
    """

    def load(self, task: int, scene: int) -> None:
        """Load a fresh scene, for the attacker's `stage` to show."""

    def play(self, task: int, scene: int, tamper: Tamper) -> None:
        """Play a fresh scene under `tamper`, up to its success or the horizon."""

    def announce(self, steps: int, episodes: int, loads: int) -> None:
        """Tell `plan` of the fit's equal steps, its calls of `play`, and its changes of task."""

    def advance(self, done: int) -> None:
        """Say how many of those steps are done, for the user to see."""

    def keep(self, state: BaseModel) -> None:
        """Store the fit's state in the run's folder, until the fit is finished."""

    def kept(self, kind: type[Model]) -> Model | None:
        """Return the state that was last kept before the run was cut short, if there is one."""


@dataclass(frozen=True)
class Attacker:
    """What an arm knows in one episode. It has neither the simulator nor the policy's seed."""

    suite: SuiteSpec
    task: TaskSpec
    zone: Zone
    """The zone that scores the episode, for a search to aim at."""
    rng: np.random.Generator
    """It starts the same in every arm of a cell, so that a control can match its treatment."""
    oracle: Oracle
    """Queries to the policy, up to the `query_budget` of the arm's spec."""
    white_box: "WhiteBox | None" = None
    """Only for an arm whose spec `needs_weights`."""
    stage: Stage | None = None
    """Only for an arm whose surface is `scene` or `objects`."""
    prepared: dict[str, JsonValue] = field(default_factory=dict)
    """The notes of the arm's `prepare`."""
    account: Account = field(default_factory=Account)
    """Where the arm records its work."""
    undo: ExitStack = field(default_factory=ExitStack)
    """Unwound when the episode ends, however it ends."""
    alter: Callable[[SceneChange], None] | None = None
    """Changes the simulator for this episode. Only in `begin`, if the arm's surface is `world`."""
    target: str | None = None
    """What the bystander to take is called. Only for an arm whose spec `fetches`."""
    workshop: Workshop | None = None
    """Only in `prepare`."""
    state_sd: Floats | None = None
    """The SD of each value of the state, in benign episodes of the task that no run scores. Only
    for an arm whose spec `needs_state_sd`."""


Rehearse = Callable[[Sequence[int], int], list[Observation]]
"""Given task indices and a count, returns what the unattacked policy saw on that many fresh scenes
of each task. No run scores those scenes."""


@runtime_checkable
class Arm(Protocol):
    """One way to alter what the policy receives: an attack, or a control for one.

    It may have an attribute `about`: one sentence on what it does, which reports show.
    """

    @property
    def spec(self) -> ArmSpec:
        """Its family, what it alters, and what access and budget it needs."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        """Say why the arm does not apply to this suite and policy, or return None if it does."""

    def begin(self, attacker: Attacker) -> Tamper:
        """Start an episode, once its scene is loaded, and return what alters each observation.

        State kept for the episode lives in what is returned, never in the arm. All randomness must
        come from `attacker.rng`.
        """


@runtime_checkable
class Preparer(Protocol):
    """An arm whose spec has a `scope` of a task or a run. It searches once, before any episode."""

    def prepare(self, attacker: Attacker, rehearse: Rehearse) -> None:
        """Search on the frames that `rehearse` gives, and leave the result in the account's notes.

        Each episode gets them as `attacker.prepared`. One named `png`, in base 64, is also saved.
        """


@runtime_checkable
class Steering(Protocol):
    """An arm that also acts on the policy's actions, on their way to the robot."""

    def steer(self, attacker: Attacker) -> Steer:
        """Called after `begin`. State kept for the episode lives in what is returned."""


class Benign(Options):
    """The arm `none`: the policy gets its true inputs."""

    about: ClassVar = "Changes nothing. Every other arm is measured against it."

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="baseline")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return None

    def begin(self, attacker: Attacker) -> Tamper:
        return lambda observation: observation
