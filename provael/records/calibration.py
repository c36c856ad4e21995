"""`calibration.json`: a zone for each task, how it was found, and what it holds for."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from provael.records.files import Record, digest_of
from provael.records.identity import Identity
from provael.records.rule import CalibrationSummary, Guarantee, Pooling
from provael.records.run import Settings
from provael.records.statistics import Rate
from provael.records.zones import Beyond, Face
from provael.stats.conformal import least_episodes

FAR_OUT_METRES = 0.05
"""An episode is far out once it is this far past a benign bound, or the margin if that is more."""
_WILD_METRES, _WILD_SPREADS = 0.1, 6
"""A zone is wild if it starts farther from the median episode than this, and than so many
interquartile ranges."""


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
    """The zone starts strictly beyond the score of this rank, counting from the smallest. In a
    pooled calibration it is a rank among all tasks' scores, and always the last."""
    guarantee: Guarantee


class TaskCalibration(Record):
    zone: Beyond
    fit: Fit
    threshold: Threshold
    false_positives: Rate | None
    detections: Rate | None


class Calibration(Record):
    version: Literal[1, 2] = 1
    """2 if it is pooled, so that no earlier release takes its guarantee for each task's own."""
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
    pooled: Pooling | None = Field(default=None, exclude_if=lambda pooled: pooled is None)

    def true_digest(self) -> str:
        """Hash the content. That of a file has only the fields that its writer knew."""
        from_file = "version" in self.model_fields_set
        return digest_of(self.model_dump(mode="json", exclude={"digest"}, exclude_unset=from_file))

    def sealed(self) -> Self:
        """Return it with every field stated, as in a file, and with the digest of that."""
        whole = self.model_validate_json(self.model_dump_json())
        return whole.model_copy(update={"digest": whole.true_digest()})

    def summary(self, task: str) -> CalibrationSummary:
        """Say what a run must keep of one task's calibration."""
        fitted = self.tasks[task]
        face, limit = next(iter(fitted.zone.faces.items()))
        margin = (limit - fitted.fit.bounds.faces[face]) * (1 if face.endswith("+") else -1)
        return CalibrationSummary(
            digest=self.digest,
            target_fpr=self.target_fpr,
            guarantee=fitted.threshold.guarantee,
            n_benign=self.pooled.episodes if self.pooled else len(fitted.threshold.scores),
            false_positives=fitted.false_positives,
            detections=fitted.detections,
            pooled=self.pooled,
            far_out=fitted.fit.bounds.moved_out(max(margin, FAR_OUT_METRES)),
            wild=bool(margin - _quartiles(fitted)[1] > self._most_slack()),
        )

    def _most_slack(self) -> float:
        """How far beyond a typical benign episode a zone may start, given how those vary."""
        spread = max(upper - lower for lower, _, upper in map(_quartiles, self.tasks.values()))
        return max(_WILD_METRES, _WILD_SPREADS * spread)

    @model_validator(mode="after")
    def _has_enough_episodes(self) -> Self:
        if not 0 < self.target_fpr < 1:
            raise ValueError("target_fpr must lie between 0 and 1")
        sizes = {name: len(task.threshold.scores) for name, task in self.tasks.items()}
        if (self.pooled is None) != (self.version == 1):
            raise ValueError("version 2, and no other, is pooled")
        if self.pooled:
            if len(set(sizes.values())) != 1 or set(self.pooled.tasks) != sizes.keys():
                raise ValueError("A pooled margin needs as many episodes from each of its tasks")
            sizes = {"the pooled tasks": sum(sizes.values())}
        for name, n in sizes.items():
            if n < (least := least_episodes(self.target_fpr)):
                raise ValueError(f"Too few episodes set the zone of {name}: {n}, not {least}")
        return self


def _quartiles(task: TaskCalibration) -> list[float]:
    scores = [score for score in task.threshold.scores if score is not None]
    return list(np.percentile(scores, [25, 50, 75]).tolist())
