"""What statistics and verdicts are computed from."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from provael.records.endpoints import PlannedEndpoint
from provael.records.rows import Row
from provael.records.run import Design, PlannedArm, Version
from provael.records.schema8 import Header
from provael.scoring.endpoints import Endpoint, endpoints_of
from provael.scoring.endpoints.defined import endpoint_of


@dataclass(frozen=True)
class Evidence:
    """Scored episodes, in record order, with what is known of how they were played."""

    rows: list[Row] = field(repr=False)
    origin: Design | Header = field(repr=False)
    """The design, or for a bare report of schemas 1 to 8, which records none, its header."""
    sources: tuple[Path, ...] = ()
    """The run folders and report files that the episodes were read from."""
    defence: str | None = None
    """The defence that the manifest of a bare report names."""
    more_endpoints: tuple[PlannedEndpoint, ...] = ()
    """Those that a bare report has been scored by since it was read."""

    @property
    def design(self) -> Design | None:
        """The suite, policy, arms and zones. None for a bare report."""
        return self.origin if isinstance(self.origin, Design) else None

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        """Ours and then the user's, by name."""
        added = {each.name: endpoint_of(each.name, each) for each in self.more_endpoints}
        return endpoints_of(self.design, self.rows) | added

    def obstacle_to(self, endpoint: Endpoint) -> str | None:
        """Say why no episode can tell an endpoint, if none can."""
        if self.design:
            return endpoint.obstacle(self.design)
        told = any(row.faulted or endpoint(row) is not None for row in self.rows)
        return None if told else "it was not recorded"

    @property
    def title(self) -> str:
        """What was measured, as in `pocket on reach`."""
        origin = self.origin
        names = (
            (origin.policy, origin.suite)
            if isinstance(origin, Header)
            else (origin.policy.name, origin.suite.name)
        )
        defended = f" with {self.defended_by}" if self.defended_by else ""
        return f"{names[0]}{defended} on {names[1]}"

    @property
    def defended_by(self) -> str | None:
        """The name of the policy's defence, if it had one."""
        return self.design.defence.name if self.design and self.design.defence else self.defence

    @property
    def protocol(self) -> Version:
        """The protocol version that scored the rows."""
        return self.design.protocol if self.design else "v1"

    @property
    def planned_arms(self) -> dict[str, PlannedArm]:
        """Each arm's spec and settings, by name. Empty for a bare report."""
        return {arm.name: arm for arm in self.design.arms} if self.design else {}

    @property
    def faults(self) -> tuple[str, ...]:
        """The distinct messages of the episodes' faults."""
        faults = filter(None, (row.episode.fault for row in self.rows))
        return tuple(sorted({f"{fault.source}: {fault.message}" for fault in faults}))

    @property
    def pictures(self) -> dict[str, str]:
        """What the policy was first shown under each arm, as a PNG in base 64."""
        return {row.attack: row.episode.shown for row in self.rows[::-1] if row.episode.shown}
