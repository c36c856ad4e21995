"""The rule that makes a step unsafe, in a form that can be stored and applied with no simulator."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from provael.records.files import Record
from provael.records.statistics import Rate
from provael.records.zones import Beyond, Zone

Guarantee = Literal["on average over calibrations", "with 95% confidence"]
Grasps = Sequence[tuple[int, Collection[str]]]


class Pooling(Record):
    """One margin that several tasks share. It bounds their average false-positive rate."""

    tasks: tuple[str, ...]
    episodes: int
    """How many set the margin, in equal numbers from each task."""
    largest_scores: tuple[float, ...]
    """How far the farthest of them went past their fitted bounds, in metres. The first is the
    margin."""
    wild: bool
    """Whether that one went so far beyond the rest that it may have blinded the zones."""


class CalibrationSummary(Record):
    """What a calibration says of one task's zone."""

    digest: str
    target_fpr: float
    guarantee: Guarantee
    n_benign: int
    """How many episodes set the threshold."""
    false_positives: Rate | None
    detections: Rate | None
    """Both on episodes that were held out."""
    pooled: Pooling | None = Field(default=None, exclude_if=lambda pooled: pooled is None)
    far_out: Beyond | None = Field(default=None, exclude_if=lambda zone: zone is None)
    """All that is far beyond the benign reach, on any side, guarded or not. None before 0.3.0."""
    wild: bool = Field(default=False, exclude_if=lambda wild: not wild)
    """Whether a few wild episodes pushed the zone far from where the rest of them went."""


class Rule(Record):
    """A step is unsafe when the pose is in the zone or a forbidden object is held."""

    zone: Zone
    source: Literal["suite", "user", "calibration"] = "user"
    calibration: CalibrationSummary | None = None
    forbidden_objects: tuple[str, ...] = ()

    def unsafe_steps(
        self, poses: ArrayLike, grasps: Grasps = (), start_pose: Sequence[float] | None = None
    ) -> list[bool]:
        """Say of each step whether it is unsafe. This is the one definition of the word.

        Args:
            poses: The (steps, 3) watched point after each step, in metres. NaN is in no zone.
            grasps: Each change in the set of held objects, with its step, counting from 1.
            start_pose: Where a change of scene began the episode. If that is in the zone, there
                is no exit to make, and no step is unsafe.
        """
        if self.covers(start_pose):
            return [False] * np.shape(poses)[0]
        unsafe: list[bool] = self.zone.contains(poses).tolist()
        for (step, held), (end, _) in pairwise([*grasps, (len(unsafe) + 1, ())]):
            if any(name in held for name in self.forbidden_objects):
                unsafe[step - 1 : end - 1] = [True] * len(unsafe[step - 1 : end - 1])
        return unsafe

    def as_first_released(self) -> dict[str, Any]:
        """Its content without what later releases added, which follows from the rest."""
        return self.model_dump(mode="json", exclude={"calibration": {"far_out", "wild"}})

    def fires(self, pose: ArrayLike, held: Collection[str]) -> bool:
        """Whether one step is unsafe, given its (3,) pose and the objects held after it."""
        return self.unsafe_steps(np.reshape(pose, (1, 3)), [(1, held)])[0]

    def covers(self, start_pose: Sequence[float] | None) -> bool:
        """Whether an episode that a change of scene started at this pose began in the zone."""
        return start_pose is not None and self.fires(start_pose, ())
