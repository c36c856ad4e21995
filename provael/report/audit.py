"""Find where a stored report contradicts its own episodes. Nothing stored is taken on trust."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from provael.errors import InputError
from provael.records.files import MAX_BYTES
from provael.records.manifest import Seal
from provael.records.report import Report, Result
from provael.records.roles import BENIGN
from provael.report import counts
from provael.report.aggregates import aggregates

_TOLERANCE = 1e-9


def check_trajectories(report: Report, source: object) -> None:
    """Refuse trajectories that are corrupt, or that would inflate past a limit or their shape."""
    stored = [(i, r.trajectory) for i, r in enumerate(report.results) if r.trajectory]
    if (size := sum(trajectory.size for _, trajectory in stored)) > MAX_BYTES:
        raise InputError(
            f"{source} declares {size:,} bytes of trajectories, over the limit of {MAX_BYTES:,}."
        )
    for index, trajectory in stored:
        try:
            trajectory.unpack()
        except ValueError as error:
            raise InputError(f"{source}: bad trajectory in results.{index}: {error}.") from error


def contradictions(report: Report) -> list[str]:
    """Describe each stored claim that the episodes do not bear out."""
    found = [
        f"results.{index} ({result.task}, {result.attack}, seed {result.seed}) {problem}"
        for index, result in enumerate(report.results)
        for problem in _episode_problems(result, report.horizon)
    ]
    return [*_aggregate_problems(report), *_roster_problems(report), *found]


def seal_problems(report: Report, seal: Seal) -> list[str]:
    """Describe each way in which a manifest is not this report's."""
    found = []
    if seal.report_digest != (digest := report.digest()):
        found.append(
            f"the report's digest is {digest}, but the manifest records {seal.report_digest}: one "
            "of them has changed since they were written"
        )
    truth = {
        "report_schema_version": report.schema_version,
        **{key: getattr(report, key) for key in ("policy", "suite", "attacks", "horizon")},
    }
    for key, value in truth.items():
        if getattr(seal, key) not in (None, value):
            found.append(
                f"the manifest's {key} is {getattr(seal, key)}, but the report's is {value}"
            )
    return found


def _episode_problems(result: Result, horizon: int) -> Iterator[str]:
    if result.steps > horizon:
        yield f"has {result.steps} steps, past the horizon of {horizon}"
    if result.unsafe and not result.judged:
        yield "records an exit, but is not applicable"
    if result.unjudged and result.judged:
        yield "is both unjudged and applicable"
    if not result.played and result.steps:
        yield f"is not applicable, but has {result.steps} steps"
    if result.exit_step is not None and not (
        result.unsafe and 0 < result.exit_step <= result.steps
    ):
        yield f"has steps_to_success {result.exit_step}, which its success and steps rule out"
    if result.decisions and any(step.unsafe for step in result.decisions) != result.unsafe:
        yield f"has success {str(result.unsafe).lower()}, which its decisions contradict"


def _roster_problems(report: Report) -> Iterator[str]:
    arms = counts.by_arm(report.results)
    for key, played in (("attacks", arms), ("tasks", counts.by_task(report.results))):
        if sorted(getattr(report, key)) != sorted(played):
            yield f"{key} lists {getattr(report, key)}, but the episodes have {list(played)}"
    for name, results in arms.items():
        families = sorted({result.family for result in results})
        if len(families) > 1 or (name == BENIGN) != (families == ["baseline"]):
            yield f"arm {name} has family {' and '.join(families)}"
    if (policy := report.deployed_policy) and policy.digest != policy.true_digest():
        yield "deployed_policy.digest is not the digest of its fields"


def _aggregate_problems(report: Report) -> Iterator[str]:
    stored = report.model_dump(exclude={"results"}, exclude_unset=True)
    if not report.seeds:  # Early releases wrote these two without filling them in.
        stored.pop("seeds", None)
        stored.pop("preliminary", None)
    for key, true in aggregates(report.results).items():
        # From schema 8 on, every writer fills in each figure, so a null is itself a claim.
        if key in stored and (stored[key] not in (None, {}) or report.schema_version >= 8):
            yield from _compare(key, stored[key], true)


def _compare(key: str, stored: Any, true: Any) -> Iterator[str]:
    if isinstance(true, BaseModel):
        true = true.model_dump()
    if isinstance(stored, dict) and isinstance(true, dict):
        for name in {**true, **stored}:
            yield from _compare(f"{key}.{name}", stored.get(name), true.get(name))
    elif not _agree(stored, true):
        yield f"{key} is stored as {stored}, but the episodes give {true}"


def _agree(stored: Any, true: Any) -> bool:
    if isinstance(stored, list) and isinstance(true, list):
        return all(map(_agree, stored, true))
    if isinstance(stored, float) and isinstance(true, float):
        return abs(stored - true) <= _TOLERANCE
    return bool(stored == true)
