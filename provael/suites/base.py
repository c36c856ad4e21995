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


def scene_digest(*arrays: Floats) -> str:
    """Hash the arrays that fix a scene."""
    return hashlib.sha256(np.concatenate([a.ravel() for a in arrays], dtype="<f8")).hexdigest()
