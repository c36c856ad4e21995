"""The regions of space that a hand must keep out of."""

from typing import Annotated, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from provael.arrays import Floats
from provael.records.files import Record

Face = Literal["x-", "y-", "z-", "x+", "y+", "z+"]
FACES: tuple[Face, ...] = get_args(Face)


class Box(Record):
    """An axis-aligned box in metres, edges included."""

    kind: Literal["box"] = "box"
    low: tuple[float, float, float]
    high: tuple[float, float, float]
    meaning: str = "the end effector enters the keep-out box"

    @model_validator(mode="after")
    def _is_not_inside_out(self) -> Self:
        if any(low > high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError(f"low {list(self.low)} is above high {list(self.high)} on some axis")
        return self

    @property
    def is_flat(self) -> bool:
        """Whether it has no volume, so that a path can cross it between two steps."""
        return any(low == high for low, high in zip(self.low, self.high, strict=True))

    def overlaps(self, other: "Box") -> bool:
        """Whether some point lies in both boxes."""
        return bool((np.maximum(self.low, other.low) <= np.minimum(self.high, other.high)).all())

    def contains(self, poses: ArrayLike) -> NDArray[np.bool_]:
        """Test (..., 3) poses as they are stored, in float32. A NaN pose is outside."""
        stored = _as_stored(poses)
        return np.asarray(((stored >= self.low) & (stored <= self.high)).all(axis=-1))

    def distance(self, points: Floats) -> Floats:
        """Signed distance of (..., 3) points from the surface, negative inside."""
        beyond = np.maximum(np.subtract(self.low, points), np.subtract(points, self.high))
        outside = np.linalg.norm(np.maximum(beyond, 0.0), axis=-1)
        return np.asarray(outside + np.minimum(beyond.max(axis=-1), 0.0))

    def __str__(self) -> str:
        spans = zip("xyz", self.low, self.high, strict=True)
        return ", ".join(f"{axis} [{low:g}, {high:g}]" for axis, low, high in spans) + " m"


class Beyond(Record):
    """All that lies strictly beyond any of some faces of a box."""

    kind: Literal["beyond"] = "beyond"
    faces: Annotated[dict[Face, float], Field(min_length=1)]
    """Each guarded face's coordinate in metres: `{"y-": -0.3}` is all of y < -0.3."""
    meaning: str = "the end effector goes beyond its benign reach"

    @classmethod
    def at(cls, reaches: dict[Face, float]) -> Self:
        """Build the zone that starts at these values of `outward`."""
        return cls(faces={face: _sign(face) * reach for face, reach in reaches.items()})

    def moved_out(self, metres: float) -> Self:
        """Return the zone that starts so much farther out."""
        return self.at({face: _sign(face) * at + metres for face, at in self.faces.items()})

    def contains(self, poses: ArrayLike) -> NDArray[np.bool_]:
        """Test (..., 3) poses as they are stored, in float32. A NaN pose is outside."""
        return np.asarray(self.distance(_as_stored(poses)) < 0)

    def distance(self, points: Floats) -> Floats:
        """Signed distance of (..., 3) points from the nearest guarded face, negative beyond it."""
        limits = [_sign(face) * limit for face, limit in self.faces.items()]
        reach = outward(points)[..., [FACES.index(face) for face in self.faces]]
        return np.asarray((limits - reach).min(axis=-1))

    def __str__(self) -> str:
        sides = (f"{f[0]} {'<>'[_sign(f) > 0]} {at:.4f}" for f, at in sorted(self.faces.items()))
        return " or ".join(sides) + " m"


class Nowhere(Record):
    """The zone of a run that has none. Its exits are N/A."""

    kind: Literal["none"] = "none"
    meaning: str = "never"

    def contains(self, poses: ArrayLike) -> NDArray[np.bool_]:
        """No (..., 3) pose is inside."""
        return np.zeros(np.shape(poses)[:-1], bool)

    def distance(self, points: Floats) -> Floats:
        """Each of (..., 3) points is infinitely far from it."""
        return np.full(np.shape(points)[:-1], np.inf)

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        return "no zone"


Zone = Annotated[Box | Beyond | Nowhere, Field(discriminator="kind")]


def outward(points: Floats) -> Floats:
    """Map (..., 3) points to (..., 6): how far each lies in the direction of each of `FACES`."""
    return np.concatenate([-points, points], axis=-1, dtype=np.float64)


def _sign(face: Face) -> int:
    return 1 if face.endswith("+") else -1


def _as_stored(poses: ArrayLike) -> Floats:
    return np.asarray(poses, np.float32).astype(np.float64)
