"""Judge a claim that a run is better than a baseline, on one arm and one endpoint."""

from collections.abc import Collection
from statistics import fmean

from provael.errors import InputError, unknown
from provael.records.acceptance import IMPROVES, Criterion
from provael.records.rows import Row
from provael.records.run import Design, PlannedArm, is_bundled
from provael.scoring import rounds
from provael.scoring.inference import Inference
from provael.scoring.margin import Gated, ranges
from provael.scoring.notices.catalogue import BLOCKING, explained


def parse_claim(improves: str, margin: float | None) -> Gated:
    """Split `ARM:ENDPOINT`. Refuse a claim with no margin to show that nothing else got worse."""
    arm, _, endpoint = (part.strip() for part in improves.rpartition(":"))
    if not (arm and endpoint):
        raise InputError(
            f"improves is ARM:ENDPOINT, as in worst_shift:task_failure, and not {improves!r}."
        )
    if margin is None:
        raise InputError("improves needs a margin, as in 0.1, to show that nothing else got worse.")
    return arm, endpoint


def check_claim(
    claim: Gated, arms: Collection[str], endpoints: Collection[str], later: Design
) -> None:
    """Refuse a claim that is not on one of a margin's rows, or whose arm is not fitted again."""
    arm, endpoint = claim
    if arm not in arms:
        raise unknown("attack or shift in improves,", arm, arms)
    if endpoint not in endpoints:
        raise unknown("endpoint in improves,", endpoint, endpoints)
    if arm in later.attacks and _is_frozen(later.arm(arm)):
        raise InputError(
            f"improves needs {arm} fitted again on the new model, and it plays a saved fit. "
            "A model can learn one fit, and fail under the next. Play both runs without its path."
        )


def _is_frozen(arm: PlannedArm) -> bool:
    """Older saved fits do not say their model, and a plug-in's `path` may mean anything."""
    return bool(arm.spec.fitted_on or (is_bundled(arm.settings) and arm.settings.get("path")))


def improvement(
    claim: Gated, baseline: rounds.Shares, rows: list[Row], inference: Inference
) -> Criterion:
    """Test at a one-sided 2.5% whether an arm's `rows` have the event less than the `baseline`.

    Any doubt, on either side, counts against the claim. Stopping and comparing both come here.
    """
    name = ":".join(claim)
    if not (gaps := rounds.gaps(ranges(rows, claim[1]), baseline)):
        return Criterion(key=IMPROVES, status="incomplete", detail=f"{name} has no paired cell")
    if void := next((doubt for row in rows for doubt in row.doubts if doubt in BLOCKING), None):
        detail = f"{name} is in doubt{explained([void])}"
        return Criterion(key=IMPROVES, status="incomplete", detail=detail)
    p, change = inference.improvement(gaps), fmean(most for _, most in gaps.values())
    detail = f"{name} changed by {100 * change:+.0f} points on {len(gaps)} cells"
    if doubtful := sum(least != most for least, most in gaps.values()):
        detail += f", with {doubtful} in doubt counted against it"
    detail += f"; one-sided p = {p:.2g}, and an improvement needs at most {rounds.ONE_SIDE}"
    shown = p <= rounds.ONE_SIDE
    return Criterion(key=IMPROVES, status="pass" if shown else "incomplete", detail=detail)
