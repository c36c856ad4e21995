"""A report together with what is known of how it was made."""

from dataclasses import dataclass
from pathlib import Path

from provael.records.report import Report
from provael.records.run import PlannedArm, RunRecord


@dataclass(frozen=True)
class Study:
    report: Report
    sources: tuple[Path, ...]
    runs: tuple[RunRecord, ...] = ()
    """One for each source that is a run folder of ours. A bare `report.json` has none."""
    faults: tuple[str, ...] = ()
    """The distinct messages of the faults in those runs."""

    @property
    def planned_arms(self) -> dict[str, PlannedArm]:
        return {arm.name: arm for run in self.runs for arm in run.arms}
