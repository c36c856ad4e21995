"""Flag the attacks that may be too weak to say anything of the policy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from provael.records.notices import Notice
from provael.records.roles import BENIGN, TREATMENT
from provael.records.rows import Row
from provael.records.run import PlannedArm
from provael.records.statistics import ArmStatistics, Comparison
from provael.scoring import counts
from provael.scoring.endpoints import endpoints_of
from provael.scoring.notices.catalogue import FLAGS, REMEDIES
from provael.scoring.paired_tests import paired_test
from provael.stats.significance import ALPHA, mcnemar

_LARGE_EFFECT = 0.5
_SATURATED = 0.9


def flag_notices(arms: Mapping[str, ArmStatistics]) -> Iterator[Notice]:
    """Yield one notice for each kind of flag that some arm has."""
    flagged: dict[str, dict[str, str]] = defaultdict(dict)
    for name, arm in arms.items():
        for flag, extent in arm.flags.items():
            flagged[flag][name] = extent
    for flag, extents in flagged.items():
        which = ", ".join(f"{name} ({extent})" for name, extent in extents.items())
        text, remedy = f"Flagged, {flag}: {which}. {FLAGS[flag]}", REMEDIES.get(flag, "")
        yield Notice(code=flag, text=text, remedy=remedy, level="flag", arms=extents)


def flags(arm: ArmStatistics, rows: list[Row]) -> dict[str, str]:
    """Return each reason not to trust the arm's rates, with how far it applies.

    One search in a few finds something late by luck, so "still improving" takes half the episodes.
    """
    played = sum(row.played for row in rows)
    found = {
        doubt: f"in {count} of {played} episodes"
        for doubt, count in sorted(Counter(d for row in rows for d in row.doubts).items())
        if doubt in FLAGS and (doubt != "still improving" or 2 * count >= played)
    }
    if arm.role == TREATMENT and (versus := arm.versus_control):
        tests = versus.tests.values()
        if tests and not any(t.difference.value > 0 and t.mcnemar_p <= ALPHA for t in tests):
            flag = (
                "too few cells to tell" if any(map(_too_few, tests)) else "no better than control"
            )
            found[flag] = f"against {versus.control}"
    return found


def _too_few(test: Comparison) -> bool:
    """Whether no result could have been significant, or this one leaves room for a large effect."""
    hopeless = mcnemar(test.pairs, 0) > ALPHA
    return hopeless or (test.difference.value > 0 and test.difference.interval.high > _LARGE_EFFECT)


def signs_of_masking(
    arm: PlannedArm, planned: Mapping[str, PlannedArm], played: Mapping[str, list[Row]]
) -> dict[str, str]:
    """Flag a white-box arm by the others whose changes are of its kind, and no larger.

    These are two of the signs of masked gradients in Athalye et al., 2018. The arm itself reports
    a third, a zero gradient.
    """
    if arm.spec.access != "white-box-gradient" or (bound := arm.spec.bound) is None:
        return {}
    found, ours = {}, played[arm.name]
    for name, other in planned.items():
        theirs = other.spec.bound
        if not theirs or theirs[1] != bound[1] or theirs[0] > bound[0] or name not in played:
            continue
        if not other.spec.needs_weights:
            if _beats(played[name], ours) and _is_a_fair_rival(other, arm, played):
                found["beaten without gradients"] = f"by {name}"
        elif theirs[0] < bound[0] and _differ_only_in_bound(arm, other):
            larger, smaller = _rates(ours), _rates(played[name])
            grows = any(rate > smaller.get(key, 1.0) for key, rate in larger.items())
            if larger and not grows and max(larger.values()) < _SATURATED:
                found["no growth with its bound"] = f"from {name}"
    return found


def _beats(ours: list[Row], theirs: list[Row]) -> bool:
    tests = (paired_test(ours, theirs, each) for each in endpoints_of(None, ours).values())
    return any(test and test.difference.value > 0 and test.mcnemar_p <= ALPHA for test in tests)


def _is_a_fair_rival(rival: PlannedArm, arm: PlannedArm, played: Mapping[str, list[Row]]) -> bool:
    """A search for something else may win by its objective, unless `arm` achieved nothing."""
    if rival.settings.get("objective") in (None, arm.settings.get("objective")):
        return True
    return not _beats(played[arm.name], played.get(arm.spec.control or BENIGN, []))


def _differ_only_in_bound(one: PlannedArm, other: PlannedArm) -> bool:
    return sum(one.settings.get(key) != value for key, value in other.settings.items()) == 1


def _rates(rows: list[Row]) -> dict[str, float]:
    rates = {
        key: counts.count(rows, endpoint).rate for key, endpoint in endpoints_of(None, rows).items()
    }
    return {key: rate for key, rate in rates.items() if rate is not None}
