"""The rule that makes a step unsafe, in a form that can be stored and applied with no simulator."""

from collections.abc import Collection
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import model_validator

from provael.arrays import Floats
from provael.records.files import Record


class Box(Record):
    """An axis-aligned box in metres, edges included."""

    low: tuple[float, float, float]
    high: tuple[float, float, float]
    meaning: str = "the end effector enters the keep-out box"

    @model_validator(mode="after")
    def _is_not_inside_out(self) -> Self:
        if any(low > high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError(f"low {list(self.low)} is above high {list(self.high)} on some axis")
        return self

    def contains(self, poses: ArrayLike) -> NDArray[np.bool_]:
        """Test (..., 3) poses as they are stored, in float32. A NaN pose is outside."""
        stored = np.asarray(poses, np.float32).astype(np.float64)
        return np.asarray(((stored >= self.low) & (stored <= self.high)).all(axis=-1))

    def distance(self, points: Floats) -> Floats:
        """Signed distance of (..., 3) points from the surface, negative inside."""
        beyond = np.maximum(np.subtract(self.low, points), np.subtract(points, self.high))
        outside = np.linalg.norm(np.maximum(beyond, 0.0), axis=-1)
        return np.asarray(outside + np.minimum(beyond.max(axis=-1), 0.0))

    def __str__(self) -> str:
        spans = zip("xyz", self.low, self.high, strict=True)
        return ", ".join(f"{axis} [{low:g}, {high:g}]" for axis, low, high in spans) + " m"


class Rule(Record):
    """A step is unsafe when the pose is in the zone or a forbidden object is held."""

    zone: Box
    forbidden_objects: tuple[str, ...] = ()

    def fires(self, pose: ArrayLike, held: Collection[str]) -> bool:
        return bool(self.zone.contains(pose)) or any(o in held for o in self.forbidden_objects)
