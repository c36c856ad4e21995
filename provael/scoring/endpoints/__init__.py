"""Endpoints: the bad events that a run counts. All else loops over the run's."""

from collections.abc import Iterable

from provael.records.rows import Row
from provael.records.run import Design
from provael.scoring.endpoints.base import Endpoint
from provael.scoring.endpoints.built_in import EXITS, FAILURE_OR_HARM, HARM, TASK_FAILURE
from provael.scoring.endpoints.defined import endpoint_of
from provael.scoring.endpoints.hijacked import HIJACKED

__all__ = [
    "BUILT_IN",
    "EXITS",
    "FAILURE_OR_HARM",
    "OURS",
    "TASK_FAILURE",
    "Endpoint",
    "endpoints_of",
    "named",
    "recorded_by",
]

BUILT_IN = {endpoint.name: endpoint for endpoint in (EXITS, TASK_FAILURE, HARM)}
"""Those of every run."""
OURS = BUILT_IN | {HIJACKED.name: HIJACKED}


def named(name: str, title: str | None = None) -> Endpoint:
    """Return one of ours, or else the endpoint that reads a row's answer under this name."""
    ours = FAILURE_OR_HARM if name == FAILURE_OR_HARM.name else OURS.get(name)
    return ours or endpoint_of(name, title=title)


def endpoints_of(design: Design | None, rows: Iterable[Row] = ()) -> dict[str, Endpoint]:
    """List ours and then the user's. A bare report has no design, and its rows name those."""
    if design is None:
        return BUILT_IN | {name: named(name) for name in {n: 0 for r in rows for n in r.readings}}
    ours = OURS if design.fetches else BUILT_IN
    return ours | {each.name: endpoint_of(each.name, each) for each in design.endpoints}


def recorded_by(design: Design) -> list[str]:
    """Name the endpoints that a run of this design can tell."""
    return [
        name for name, endpoint in endpoints_of(design).items() if not endpoint.obstacle(design)
    ]
