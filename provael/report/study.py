"""A report together with what is known of how it was made."""

from dataclasses import dataclass, field
from pathlib import Path

from provael.records.report import Report
from provael.records.run import Design, PlannedArm


@dataclass(frozen=True)
class Study:
    report: Report
    sources: tuple[Path, ...]
    design: Design | None = None
    """None for a bare report of schemas 1 to 8, which does not record it."""
    faults: tuple[str, ...] = ()
    """The distinct messages of the episodes' faults."""
    pictures: dict[str, str] = field(default_factory=dict)
    """What the policy was first shown under each arm, where a journal says."""

    @property
    def planned_arms(self) -> dict[str, PlannedArm]:
        return {arm.name: arm for arm in self.design.arms} if self.design else {}
