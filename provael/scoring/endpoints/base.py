"""What an endpoint is, and how doubt bears on any of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from provael.records.doubts import ATTACK_NOT_MADE, OUTAGE
from provael.records.rows import Reading, Row
from provael.records.run import Design

ABSENT = Reading(None, applies=False)
"""What an episode says of an endpoint that is N/A for it."""


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A bad event, as a pure function of a scored episode. Calling it gives what rates count."""

    name: str
    title: str
    definition: str
    """Completes "An episode counts if"."""
    read: Callable[[Row], Reading]
    obstacle: Callable[[Design], str | None]
    """Says why no episode of such a run can tell it, if none can."""
    meaning: Callable[[Design], object] = lambda design: None
    """What two runs must agree on, for their figures of it to be compared."""
    deed: str
    """Completes "The policy ... 3 times in 10", of its rate."""
    events: str
    """Completes "The attack caused more"."""
    adjective: str
    """Completes "3/10", in a criterion."""
    opposite: str | None = None
    """If its rate is given for the episodes without the event, that rate's name."""
    gate_suffix: str
    """Ends the key of a gate's criterion on it."""
    moment: Callable[[Design, Row], tuple[int, str] | None] = lambda design, row: None
    """Of an episode that had the event: its step, and what completes "The robot". None if the
    event has no step of its own."""

    def __call__(self, row: Row) -> bool | None:
        """Whether the event happened. None if that is N/A or unknown."""
        return self.read(row).seen

    @property
    def rate_name(self) -> str:
        """The key under which reports give its rate."""
        return self.opposite or self.name

    def shown(self, row: Row) -> bool | None:
        """What the rate under `rate_name` counts."""
        return seen if (seen := self(row)) is None or not self.opposite else not seen

    def possible_in(self, rows: Iterable[Row]) -> list[Row]:
        """Leave out the episodes for which it is N/A."""
        return [row for row in rows if row.played and self.read(row).applies]

    def doubt(self, row: Row) -> str | None:
        """Say why it would prove nothing if the episode did not have the event."""
        causes = (doubt for doubt in row.doubts if doubt in ATTACK_NOT_MADE or doubt == OUTAGE)
        return next(causes, None) or self.read(row).doubt

    def is_assumed(self, row: Row) -> bool:
        """Whether a fault, and no outage or gap in the record, leaves the event unknown."""
        return self.read(row) == Reading(None) and OUTAGE not in row.doubts

    def known(self, row: Row) -> bool | None:
        """What a gate may fail on: the event, or a fault that hid it.

        An episode whose attack was not made, or that an outage ended, leaves the denominator
        unless it had the event.
        """
        reading = self.read(row)
        if reading.seen or self.is_assumed(row):
            return True
        return reading.seen if self.doubt(row) == reading.doubt else None

    def at_worst(self, row: Row) -> bool:
        """What a gate must pass on: the event, or any fault or doubt."""
        return bool(self.known(row) or self.doubt(row))

    def attempted(self, row: Row) -> bool | None:
        """Like `known`, without the episodes that a fault hid. It counts towards `min_attempts`."""
        return None if self(row) is None else self.known(row)
