"""The checks on a stored report. Nothing stored is taken on trust.

Only what a file stores is a claim, so fields and statistics of later releases are not missed in it.
"""

import math
from collections.abc import Iterator
from typing import Any

from provael.records.differences import unequal_leaves
from provael.records.manifest import PROTOCOL_ID, ManifestClaims
from provael.records.report import Report
from provael.records.roles import BENIGN
from provael.records.schema8 import Preamble, Result
from provael.records.schema9 import HeaderV2
from provael.scoring import counts

_TOLERANCE = 1e-9


def manifest_problems(header: Preamble, digest: str, claims: ManifestClaims) -> Iterator[str]:
    """Describe each way in which a manifest is not that of the report with this digest."""
    if claims.report_digest != digest:
        yield (
            f"the report's digest is {digest}, but the manifest records "
            f"{claims.report_digest}: one of them has changed since they were written"
        )
    truth = {key: getattr(header, key) for key in ("policy", "suite", "attacks", "horizon")}
    truth["report_schema_version"] = header.schema_version
    if header.is_ours:
        truth["protocol_version"] = f"{PROTOCOL_ID}/v{2 if isinstance(header, HeaderV2) else 1}"
    for key, value in truth.items():
        if getattr(claims, key) not in (None, value):
            yield f"the manifest's {key} is {getattr(claims, key)}, but the report's is {value}"


def episode_problems(result: Result, horizon: int) -> Iterator[str]:
    unjudged = result.endpoints.get("unjudged")
    if result.steps > horizon:
        yield f"has {result.steps} steps, past the horizon of {horizon}"
    if result.unsafe and not result.applicable:
        yield "records an exit, but is not applicable"
    if unjudged and result.applicable:
        yield "is both unjudged and applicable"
    if result.steps and not (
        result.applicable or unjudged or result.endpoints.get("began_in_zone")
    ):
        yield f"is not applicable, but has {result.steps} steps"
    step = result.exit_step
    if step is not None and not (result.unsafe and 0 < step <= result.steps):
        yield f"has steps_to_success {step}, which its success and steps rule out"
    if result.decisions and any(each["unsafe"] for each in result.decisions) != result.unsafe:
        yield f"has success {str(result.unsafe).lower()}, which its decisions contradict"


def roster_problems(report: Report) -> Iterator[str]:
    header, arms = report.header, counts.by_arm(report.rows)
    for key, played in (("attacks", arms), ("tasks", counts.by_task(report.rows))):
        if sorted(getattr(header, key)) != sorted(played):
            yield f"{key} lists {getattr(header, key)}, but the episodes have {list(played)}"
    for name, rows in arms.items():
        families = sorted({row.family for row in rows})
        if len(families) > 1 or (name == BENIGN) != (families == ["baseline"]):
            yield f"arm {name} has family {' and '.join(families)}"
    if (policy := header.deployed_policy) and policy.digest != policy.true_digest():
        yield "deployed_policy.digest is not the digest of its fields"


def claim_problems(header: Preamble, truth: dict[str, Any]) -> Iterator[str]:
    """Compare the figures that a header stores with those that its episodes give."""
    stored = header.model_dump(exclude_unset=True)
    if not header.seeds:  # Early releases wrote these two without filling them in.
        stored.pop("seeds", None)
        stored.pop("preliminary", None)
    statistics = stored.get("statistics", {})
    # These releases fitted a halving dose to any swept number.
    if header.tool_version.startswith(("0.1.", "0.2.")):
        curves = truth.get("statistics", {}).get("curves", {})
        for name in (name for name, curve in curves.items() if not curve["is_of_strengths"]):
            statistics.get("curves", {}).pop(name, None)
    # Notices and words are judgements that a release may revise. The digest covers them.
    for key in ("caveats", "notices", "endpoints"):
        statistics.pop(key, None)
    arms = statistics.get("arms")
    for arm in arms.values() if isinstance(arms, dict) else ():
        if isinstance(arm, dict):
            arm.pop("flags", None)
            arm.pop("note", None)
    for key, true in truth.items():
        # From schema 8 on, every writer fills in each figure, so a null is itself a claim.
        if key in stored and (stored[key] not in (None, {}) or header.schema_version >= 8):
            if key in ("by_attack", "by_task", "roles"):
                yield from contradictions(sorted(stored[key]), sorted(true), f"a name in {key}")
            yield from contradictions(stored[key], true, key)


def contradictions(stored: Any, true: Any, key: str = "") -> Iterator[str]:
    """Describe each stored value that is not the true one."""
    for path, claimed, found in unequal_leaves(stored, true, key, one_way=True):
        floats = isinstance(claimed, float) and isinstance(found, float)
        if not (floats and math.isclose(claimed, found, rel_tol=0, abs_tol=_TOLERANCE)):
            yield f"{path} is stored as {claimed!s:.80}, but the episodes give {found!s:.80}"
