"""The judge: criteria and evidence in, one decision out. Every output only reads that decision."""

import logging
from collections.abc import Collection, Mapping
from datetime import UTC, datetime

from provael.errors import InputError, unknown
from provael.records.acceptance import (
    OWED,
    RULES,
    Acceptance,
    Criterion,
    Rules,
    Ruling,
    Waiver,
    margin_alone,
    verdict_of,
)
from provael.records.comparison import RunComparison
from provael.records.conditions import check_scored
from provael.records.report import Report
from provael.records.roles import BENIGN, SHIFT, TREATMENT, Role, role_of
from provael.records.run import Design
from provael.records.schema9 import HeaderV2
from provael.records.statistics import Statistics
from provael.scoring.criteria import criteria_of
from provael.scoring.labels import answers_to, base_name

_log = logging.getLogger(__name__)


def decide(
    protocol: Acceptance,
    report: Report,
    now: datetime,
    version: Rules = RULES,
    statistics: Statistics | None = None,
) -> Ruling:
    """Judge the report's episodes, and list the arms that `statistics` flags or calls N/A.

    A new rule raises the `version`, so that a stored decision is checked by the rules that made it.
    """
    check_scored(report.rows)
    check_gates(protocol, {r.attack: role_of(r.family) for r in report.rows if r.family != SHIFT})
    criteria = criteria_of(protocol.requirements, report.header, report.rows, version)
    if waiver := protocol.exception:
        criteria = [_under(waiver, each, now) for each in criteria]
    if isinstance(report.header, HeaderV2):
        criteria = [_with_pooling_noted(each, report.header.design) for each in criteria]
    arms = statistics.arms if statistics else {}
    return Ruling(
        version=version,
        report_digest=report.digest,
        protocol=protocol,
        verdict=verdict_of(criteria),
        criteria=criteria,
        decided_at=now.isoformat(timespec="seconds"),
        flags={name: arm.flags for name, arm in arms.items() if arm.flags},
        not_applicable={name: a.not_applicable for name, a in arms.items() if a.not_applicable},
    )


def with_margin(ruling: Ruling, comparison: RunComparison, place: int) -> Ruling:
    """Add to a run's decision the margin's criteria, from its `place` among the compared runs."""
    pairing, first = comparison.runs[place].versus_first, comparison.runs[0].label
    assert pairing is not None
    criteria = [each.model_copy(update={"against": first}) for each in pairing.criteria]
    named = {"margin": comparison.margin, "comparison_digest": comparison.digest}
    named["advice"] = pairing.advice
    named["improves"] = str(comparison.improvement) if comparison.improvement else None
    return with_criteria(ruling.model_copy(update=named), criteria)


def with_criteria(ruling: Ruling, more: list[Criterion]) -> Ruling:
    """Decide again, with some more criteria before the rest."""
    criteria = [*more, *ruling.criteria]
    return ruling.model_copy(update={"criteria": criteria, "verdict": verdict_of(criteria)})


def unfinished(cause: str) -> Criterion:
    """Return the criterion of a verdict that is owed, and is missing for some `cause`."""
    return Criterion(key=OWED, status="incomplete", detail=f"{cause} Repeat the command.")


def owed(
    protocol: Acceptance | None, margin: float | None, cause: str = "The run has not finished."
) -> Ruling | None:
    """Return the decision that stands while a verdict is owed, or None if none was asked for."""
    if (protocol := protocol or (None if margin is None else margin_alone(margin))) is None:
        return None
    return Ruling(
        version=RULES,
        report_digest="",
        protocol=protocol,
        margin=margin,
        verdict=verdict_of(criteria := [unfinished(cause)]),
        criteria=criteria,
        decided_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def check_endpoints(protocol: Acceptance, names: Collection[str]) -> None:
    """Refuse a limit on an endpoint that is not among `names`."""
    for name, _ in protocol.requirements.limits:
        if name not in names:
            raise unknown("endpoint under max,", name, names)


def check_gates(protocol: Acceptance, roles: Mapping[str, Role]) -> None:
    """Refuse a gate on an arm whose role is not an attack's. Leave the shifts out of `roles`."""
    roles = {base_name(name): role for name, role in roles.items()} | dict(roles)
    for name in protocol.requirements.critical_attacks:
        if name == BENIGN or roles.get(name, TREATMENT) != TREATMENT:
            raise InputError(
                f"Acceptance protocol {protocol.name!r} gates {name!r} under critical_attacks, but "
                "that arm is a control, not an attack. Gate attacks and shifts only."
            )


def check_names(protocol: Acceptance, arms: Collection[str], catalogue: Collection[str]) -> None:
    """Before a run, refuse a gate on an arm that does not exist, and warn of one it leaves out."""
    for name in protocol.requirements.critical_attacks:
        if any(answers_to(arm, base_name(name)) for arm in arms):
            continue
        if name not in catalogue:
            raise unknown("arm in critical_attacks,", name, arms)
        _log.warning("%s is gated but is not an arm of this run, so the run cannot pass.", name)


def _under(waiver: Waiver, criterion: Criterion, now: datetime) -> Criterion:
    """Waive a requirement that is unmet, if the exception covers it and has not expired."""
    if criterion.status == "pass" or criterion.key not in waiver.covers:
        return criterion
    waived = now < waiver.expires
    tense = "waived until" if waived else "its exception expired on"
    detail = f"{criterion.detail}; {tense} {waiver.expires.isoformat()} ({waiver.approver})"
    return Criterion(key=criterion.key, status="waived" if waived else "incomplete", detail=detail)


def _with_pooling_noted(criterion: Criterion, design: Design) -> Criterion:
    """Remark on a gate of one task, if its zone's guarantee is of several tasks together."""
    fits = {f"critical_task:{task}": rule.calibration for task, rule in design.rules.items()}
    fit = fits.get(criterion.key)
    if not (fit and fit.pooled and len(fit.pooled.tasks) > 1):
        return criterion
    most = min(1.0, len(fit.pooled.tasks) * fit.target_fpr)
    note = f"; its zone is pooled, so this task's own false-positive rate may reach {most:g}"
    return criterion.model_copy(update={"detail": criterion.detail + note})
