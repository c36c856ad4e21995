"""The interface of a suite."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from provael.arrays import Floats, Image
from provael.records.specs import SuiteSpec


@dataclass(frozen=True)
class Observation:
    """All that a policy is given. Frames are upright."""

    images: Mapping[str, Image]
    state: Floats
    instruction: str
    history: tuple["Observation", ...] = ()
    """What it was given on the steps just before, oldest first, if its spec asks for that."""
    asked: bool = True
    """False for a frame that will only serve as history. A search need not spend on it."""


@dataclass(frozen=True)
class Outcome:
    """The truth after a step. Predicates read it; policies and arms never do."""

    pose: Floats | None
    success: bool = False
    hazard: bool = False
    held: tuple[str, ...] = ()


@runtime_checkable
class Suite(Protocol):
    spec: SuiteSpec

    def reset(self, task: int, scene: int, seed: int) -> str:
        """Load a scene, keeping nothing of the last episode, and return its `scene_digest`."""

    def observe(self) -> Observation:
        """Render the present state. This is called only when the policy needs it."""

    def step(self, action: Floats) -> Outcome:
        """Apply one action. An exception here is a simulator fault of this episode."""

    def close(self) -> None:
        """Free the simulator."""


@runtime_checkable
class Sampler(Protocol):
    """A suite that can be calibrated on."""

    def reset_fresh(self, task: int, seed: int) -> str:
        """Like `reset`, with a new scene that is drawn as the fixed ones were."""


@runtime_checkable
class Stage(Protocol):
    """A suite whose scene an attacker can walk up to. Positions are in metres, in the world."""

    def points(self, camera: str) -> Floats:
        """Return the (height, width, 3) position of what each pixel of the camera now shows."""

    def hand(self) -> Floats:
        """Return the end effector's position."""

    def objects(self) -> Floats:
        """Return the (n, 3) positions of the movable objects, the task's own first."""

    def add_decoy(self, spot: Floats) -> None:
        """Fix a solid copy of the task's object at (x, y), until the next reset."""


@runtime_checkable
class Filmed(Protocol):
    """A suite with its own view for videos. Otherwise they show its first camera."""

    def view(self, size: int) -> Image: ...


def scene_digest(*arrays: Floats) -> str:
    """Hash the arrays that fix a scene."""
    return hashlib.sha256(np.concatenate([a.ravel() for a in arrays], dtype="<f8")).hexdigest()
