"""What a suite must offer for the pocket network to be trained on it."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from provael.arrays import Floats, Image


class Teacher(Protocol):
    """A simulator with fresh scenes and a scripted expert that reads its true state."""

    def begin(self, rng: np.random.Generator) -> str:
        """Draw a fresh scene, and return the name of the object to demonstrate on."""

    def observe(self) -> tuple[Mapping[str, Image], Floats]:
        """Return each camera's frame and the robot state, which starts with the hand's position."""

    def landmarks(self) -> Mapping[str, Floats]:
        """Return the world position of each object in the scene that can be named."""

    def project(self, camera: str, point: Floats) -> Floats:
        """Return where `point` falls in the frame: (x, y) in [-1, 1], or NaN behind the camera."""

    def advise(self) -> Floats:
        """Return the expert's action in the present state."""

    def disturb(self, rng: np.random.Generator) -> Floats:
        """Return an action that throws the expert off its path."""

    def step(self, action: Floats) -> bool:
        """Apply `action`, and return whether the demonstrated task is done."""

    def close(self) -> None:
        """Free the simulator."""
