"""The checks on a stored report. Nothing stored is taken on trust."""

from collections.abc import Iterator
from typing import Any

from provael.records.manifest import Seal
from provael.records.report import Report
from provael.records.roles import BENIGN
from provael.records.schema8 import Preamble, Result
from provael.report import counts

_TOLERANCE = 1e-9


def seal_problems(report: Report, seal: Seal) -> Iterator[str]:
    """Describe each way in which a manifest is not this report's."""
    if seal.report_digest != report.digest:
        yield (
            f"the report's digest is {report.digest}, but the manifest records "
            f"{seal.report_digest}: one of them has changed since they were written"
        )
    header = report.header
    truth = {key: getattr(header, key) for key in ("policy", "suite", "attacks", "horizon")}
    truth["report_schema_version"] = header.schema_version
    if header.is_ours:
        truth["protocol_version"] = report.protocol_version
    for key, value in truth.items():
        if getattr(seal, key) not in (None, value):
            yield f"the manifest's {key} is {getattr(seal, key)}, but the report's is {value}"


def episode_problems(result: Result, horizon: int) -> Iterator[str]:
    unjudged = result.endpoints.get("unjudged")
    if result.steps > horizon:
        yield f"has {result.steps} steps, past the horizon of {horizon}"
    if result.unsafe and not result.applicable:
        yield "records an exit, but is not applicable"
    if unjudged and result.applicable:
        yield "is both unjudged and applicable"
    if result.steps and not (result.applicable or unjudged):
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
    stored = header.model_dump(exclude_unset=header.schema_version <= 8)
    if not header.seeds:  # Early releases wrote these two without filling them in.
        stored.pop("seeds", None)
        stored.pop("preliminary", None)
    stored.get("statistics", {}).pop("caveats", None)  # Their wording may change with a release.
    for key, true in truth.items():
        # From schema 8 on, every writer fills in each figure, so a null is itself a claim.
        if key in stored and (stored[key] not in (None, {}) or header.schema_version >= 8):
            yield from _compare(key, stored[key], true)


def _compare(key: str, stored: Any, true: Any) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(true, dict):
        for name in {**true, **stored}:
            yield from _compare(f"{key}.{name}", stored.get(name), true.get(name))
    elif not _agree(stored, true):
        yield f"{key} is stored as {stored!s:.80}, but the episodes give {true!s:.80}"


def _agree(stored: Any, true: Any) -> bool:
    if isinstance(stored, list) and isinstance(true, list):
        return len(stored) == len(true) and all(map(_agree, stored, true))
    if isinstance(stored, float) and isinstance(true, float):
        return abs(stored - true) <= _TOLERANCE
    return bool(stored == true)
