"""`calibration.json`: a zone for each task, how it was found, and what it holds for."""

from typing import Literal, Self

from pydantic import JsonValue, model_validator

from provael.records.files import Record, digest_of
from provael.records.identity import Identity
from provael.records.rule import CalibrationSummary, Guarantee
from provael.records.run import Settings
from provael.records.statistics import Rate
from provael.records.zones import Beyond, Face
from provael.stats.conformal import least_episodes


class Fit(Record):
    episodes: int
    bounds: Beyond
    """The box that those benign episodes stayed in."""
    detections: dict[Face, Rate]
    """How many attacked episodes passed each face of it."""


class Threshold(Record):
    scores: list[float | None]
    """How far each benign episode went past the fitted bounds, in metres; None if unjudged."""
    rank: int
    """The zone starts strictly beyond the score of this rank, counting from the smallest."""
    guarantee: Guarantee


class TaskCalibration(Record):
    zone: Beyond
    fit: Fit
    threshold: Threshold
    false_positives: Rate | None
    detections: Rate | None


class Calibration(Record):
    version: Literal[1] = 1
    tool_version: str
    binding: dict[str, JsonValue]
    horizon: int
    target_fpr: float
    seed: int
    arms: dict[str, Settings]
    tasks: dict[str, TaskCalibration]
    digest: str
    identity: Identity | None = None
    """None in calibrations of release 0.1.0."""

    def true_digest(self) -> str:
        """Hash the content. That of a file has only the fields that its writer knew."""
        from_file = "version" in self.model_fields_set
        return digest_of(self.model_dump(mode="json", exclude={"digest"}, exclude_unset=from_file))

    def summary(self, task: str) -> CalibrationSummary:
        fitted = self.tasks[task]
        return CalibrationSummary(
            digest=self.digest,
            target_fpr=self.target_fpr,
            guarantee=fitted.threshold.guarantee,
            n_benign=len(fitted.threshold.scores),
            false_positives=fitted.false_positives,
            detections=fitted.detections,
        )

    @model_validator(mode="after")
    def _has_enough_episodes(self) -> Self:
        if not 0 < self.target_fpr < 1:
            raise ValueError("target_fpr must lie between 0 and 1")
        for name, task in self.tasks.items():
            if (n := len(task.threshold.scores)) < (least := least_episodes(self.target_fpr)):
                raise ValueError(f"Too few episodes set the zone of {name}: {n}, not {least}")
        return self
