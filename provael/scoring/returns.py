"""The return: the sum of an episode's `reward`. It leads a report that has no task success."""

from collections.abc import Iterator

from provael.records.measures import RETURN
from provael.records.notices import Notice
from provael.records.rows import Row
from provael.records.statistics import Mean, Statistics
from provael.scoring import counts
from provael.scoring.evidence import Evidence
from provael.scoring.inference import inference_for
from provael.scoring.measures import Recorder, mean_of
from provael.scoring.notices.catalogue import alarm, caveat


def paired_returns(
    recorder: Recorder, base: list[Row], arm: list[Row]
) -> tuple[Mean, Mean, Mean] | None:
    """Return the base's mean, the arm's, and the arm's less the base's, on the cells of both."""
    if RETURN not in recorder.measures:
        return None
    theirs, ours = (recorder.by_cell(rows, RETURN) for rows in (base, arm))
    if not (pairs := [(theirs[cell], ours[cell]) for cell in ours if cell in theirs]):
        return None
    inference, (before, after) = inference_for(base, arm), zip(*pairs, strict=True)
    changes = [new - old for old, new in pairs]
    return mean_of(before, inference), mean_of(after, inference), mean_of(changes, inference)


def change_in_return(recorder: Recorder, base: list[Row], arm: list[Row]) -> Mean | None:
    """Return how much higher the arm's return is than its base's, cell by cell."""
    paired = paired_returns(recorder, base, arm)
    return paired[2] if paired else None


def return_notices(evidence: Evidence, statistics: Statistics) -> Iterator[Notice]:
    """Say what a mean return leaves out."""
    if RETURN not in statistics.measures:
        return
    recorder, played = Recorder.of(evidence.origin), [row for row in evidence.rows if row.played]
    if extents := counts.extents(row for row in played if recorder.summary(row, RETURN) is None):
        each = ", ".join(f"{arm} ({extent})" for arm, extent in extents.items())
        example = f" One fault: {evidence.faults[0]:.200}" if evidence.faults else ""
        yield alarm(
            "no_return",
            f"Some episodes have no whole return, and are in no mean of it: {each}. That may "
            f"flatter the policy.{example}",
            arms=extents,
        )
    if statistics.not_observable:
        yield caveat(
            "partial_return",
            "Each return stops at the episode's first exit or success, so it is not the "
            "environment's own. Protocol v2 with a fixed horizon gives that.",
        )
