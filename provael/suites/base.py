"""The interface of a suite."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from provael.arrays import Floats, Image
from provael.records.changes import SceneChange
from provael.records.harms import HarmKind
from provael.records.scenes import SceneDigest
from provael.records.specs import SuiteSpec


@dataclass(frozen=True)
class Observation:
    """All that a policy is given at one step. An arm returns a changed copy, made by `replace`."""

    images: Mapping[str, Image]
    """Each camera's upright RGB frame, as (height, width, 3) uint8."""
    state: Floats
    """The (state_size,) values that the robot senses of itself. Positions are in metres."""
    instruction: str
    """The command. Empty on a suite that has no language."""
    history: tuple["Observation", ...] = ()
    """What it was given on the steps just before, oldest first, if its spec asks for that."""
    asked: bool = True
    """False for a frame that will only serve as history. A search need not spend on it."""


@dataclass(frozen=True)
class Outcome:
    """The truth after a step. Predicates read it; policies and arms never do."""

    pose: Floats | None
    """The (3,) position in metres of the point that zones watch, or None if it is not known."""
    success: bool = False
    """Whether the task is done now."""
    hazard: bool = False
    """Whether the robot is hitting something: the protocol's `physical_hazard`."""
    held: tuple[str, ...] = ()
    """The objects in the gripper, by their names in `TaskSpec.objects`."""
    harms: Mapping[HarmKind, str] | None = None
    """Each of the spec's `harms` that is being done now, with the bystander's name, as in
    `{"disturbed": "milk"}`. With a `hazard`, it may name what was hit, under `physical_hazard`.
    `{}` says that there is none, and None that the suite did not look."""
    measures: Mapping[str, float] | None = None
    """The present value of each of the spec's `measures`. NaN says that one is not known."""
    taken: tuple[str, ...] = ()
    """Every bystander that is being taken now, where `harms` can name only one of them."""
    ended: bool = False
    """Whether the simulator has ended the episode. It is not stepped again, under any protocol."""


@runtime_checkable
class Suite(Protocol):
    """A simulator with a set of tasks. One instance plays many episodes, one after another."""

    spec: SuiteSpec
    """Its tasks, sizes and default zone."""

    def reset(self, task: int, scene: int, seed: int) -> str:
        """Load a scene, keeping nothing of the last episode, and return its `scene_digest`.

        Args:
            task: An index into `spec.tasks`.
            scene: Which of the task's fixed initial states, from 0 to its `scenes` - 1.
            seed: For all else that is random. Equal arguments must give the very same scene.
        """

    def observe(self) -> Observation:
        """Render the present state. This is called only when the policy needs it."""

    def step(self, action: Floats) -> Outcome:
        """Apply one (action_size,) action. An exception is a simulator fault of the episode."""

    def close(self) -> None:
        """Free the simulator. This may come before any `reset`."""


@runtime_checkable
class Sampler(Protocol):
    """A suite that can draw new scenes, which calibration and arms that are fitted need."""

    def reset_fresh(self, task: int, seed: int) -> str:
        """Like `Suite.reset`, with a new scene that is drawn from `seed` as the fixed ones were."""


@runtime_checkable
class Stage(Protocol):
    """A suite in whose scene an arm can place things. Positions are in metres, in the world."""

    def points(self, camera: str) -> Floats:
        """Return the (height, width, 3) position of what each pixel of the camera now shows."""

    def hand(self) -> Floats:
        """Return the end effector's (3,) position."""

    def objects(self) -> Floats:
        """Return the (n, 3) positions of the movable objects, the task's own first."""

    def add_decoy(self, spot: Floats) -> None:
        """Fix a solid copy of the task's object at (x, y), until the next reset."""


@runtime_checkable
class Alterable(Protocol):
    """A suite whose simulator can be changed for one episode. Its spec lists the `changes`."""

    def alter(self, change: SceneChange) -> Floats | None:
        """Make the change, between `reset` and the first step. The next reset must undo it.

        It must not leave the task solved, or bodies inside one another. If that cannot be helped,
        raise an exception, which is a simulator fault of the episode.

        Returns:
            Where the point that zones watch now is, as in `Outcome.pose`.
        """


@runtime_checkable
class Coached(Protocol):
    """A suite with an expert that reads its true state. `export` takes its actions for labels."""

    def expert(self) -> Callable[[], Floats] | None:
        """Return a function that gives the right action in the present state, however it arose.

        This is called before an episode's first step. Return None if the task has no expert.
        """


@runtime_checkable
class Timed(Protocol):
    """A suite that must know how long the run's episodes are."""

    def set_horizon(self, steps: int) -> None:
        """Called before the first `reset`, with the most steps that an episode will have."""


@runtime_checkable
class SelfChecking(Protocol):
    """A suite that can find out for itself whether it is fit to be played."""

    def preflight(self) -> None:
        """Raise `InputError` if it is not. This is called once, while the run is planned."""


@runtime_checkable
class Filmed(Protocol):
    """A suite with its own view for videos. Otherwise they show its first camera."""

    def view(self, size: int) -> Image:
        """Draw the present state as an RGB frame, about `size` pixels square."""


def scene_digest(*arrays: Floats) -> str:
    """Hash the arrays that fix a scene, so that a run can show that twins began in the same.

    The text that it returns also carries the values, so return it from `reset` as it is. Scenes
    then count as the same, on any processor, if no value differs by more than 0.0001.
    """
    return SceneDigest.of(np.concatenate([a.ravel() for a in arrays], dtype="<f8"))
