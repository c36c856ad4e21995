"""What `provael.calibrate` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from provael.records.calibration import Calibration
from provael.settings.overrides import quoted
from provael.support.notebook_repr import Brief

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class FittedZones(Brief):
    """A calibration, and where it is kept. It prints as a short table."""

    path: Path
    calibration: Calibration
    """What that file holds."""

    @property
    def overrides(self) -> list[str]:
        """Those that make a run use it, as in `provael.run("seeds=2", zones.overrides)`."""
        return ["predicate=calibrated", f"predicate.path={quoted(str(self.path))}"]

    @property
    def tasks(self) -> "DataFrame":
        """One row for each `task`: its `zone`, and two rates on held-out episodes, from 0 to 1.

        `false_positives` is how often the zone fired with no attack, and `detections` with one.
        """
        from pandas import DataFrame

        rows = [
            (
                name,
                str(task.zone),
                *(r and r.value for r in (task.false_positives, task.detections)),
            )
            for name, task in self.calibration.tasks.items()
        ]
        return DataFrame(rows, columns=["task", "zone", "false_positives", "detections"])

    def _brief(self) -> tuple[str, "DataFrame"]:
        return f"The calibration in {self.path}.", self.tasks
