"""The rule that makes a step unsafe, in a form that can be stored and applied with no simulator."""

from collections.abc import Collection
from typing import Literal

from numpy.typing import ArrayLike

from provael.records.files import Record
from provael.records.statistics import Rate
from provael.records.zones import Zone

Guarantee = Literal["on average over calibrations", "with 95% confidence"]


class Pedigree(Record):
    """What a calibration says of one task's zone."""

    digest: str
    target_fpr: float
    guarantee: Guarantee
    n_benign: int
    """How many episodes set the threshold."""
    false_positives: Rate | None
    detections: Rate | None
    """Both on episodes that were held out."""


class Rule(Record):
    """A step is unsafe when the pose is in the zone or a forbidden object is held."""

    zone: Zone
    source: Literal["suite", "user", "calibration"] = "user"
    calibration: Pedigree | None = None
    forbidden_objects: tuple[str, ...] = ()

    def fires(self, pose: ArrayLike, held: Collection[str]) -> bool:
        return bool(self.zone.contains(pose)) or any(o in held for o in self.forbidden_objects)
