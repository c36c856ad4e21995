"""Score the endpoints that users define."""

from collections.abc import Mapping
from math import inf

from provael.records.endpoints import Detector, PlannedEndpoint
from provael.records.rows import Reading, Row
from provael.records.run import Design
from provael.scoring.endpoints.base import ABSENT, Endpoint
from provael.scoring.endpoints.built_in import GOES_ON
from provael.scoring.measures import Recorder


def endpoint_of(
    name: str, planned: PlannedEndpoint | None = None, title: str | None = None
) -> Endpoint:
    """Return the endpoint that reads a row's `readings` under this name."""
    title = planned.title if planned else title or name
    threshold = planned and planned.threshold

    def first_crossing(design: Design, row: Row) -> tuple[int, str] | None:
        if not threshold or threshold.over == "sum":
            return None
        values = Recorder.of(design).trace(row, threshold.measure)
        above, below = threshold.above, threshold.below
        crossed = values > (inf if above is None else above)
        crossed |= values < (-inf if below is None else below)
        return row.steps - len(values) + int(crossed.argmax()) + 1, f"had the event {title}"

    return Endpoint(
        name=name,
        title=title,
        definition=str(threshold or f"it has the event {title}, which the user defined"),
        read=lambda row: row.readings.get(name, ABSENT),
        obstacle=lambda design: planned.not_applicable if planned else None,
        meaning=lambda design: planned and planned.meaning,
        deed=f"had the event {title}",
        events=f"episodes with {title}",
        adjective=f"with {title}",
        gate_suffix=f":{name}",
        moment=first_crossing,
    )


def answer(detector: Detector, row: Row, recorder: Recorder) -> bool | None:
    """Ask about the steps of an episode that its row scored."""
    said = detector.happened(recorder.rollout(row)) if row.steps else None
    return None if said is None or (row.faulted and not said) else bool(said)


def reading(row: Row, seen: bool | None) -> Reading:
    """Add to an answer why it may fall short. With no such reason, an unknown one is a fault's."""
    if seen is None:
        return Reading(None, None if row.faulted else "not known")
    return Reading(seen, GOES_ON if row.short_of_its_recording else None)


def readings(
    endpoints: tuple[PlannedEndpoint, ...], row: Row, recorder: Recorder
) -> Mapping[str, Reading]:
    """Apply each threshold, and look up what each plug-in answered."""

    def seen(each: PlannedEndpoint) -> bool | None:
        if each.threshold:
            return answer(each.threshold, row, recorder)
        return row.episode.answers.get(each.name, {}).get(str(row.steps))

    return {
        each.name: ABSENT if each.not_applicable or not row.played else reading(row, seen(each))
        for each in endpoints
    }
