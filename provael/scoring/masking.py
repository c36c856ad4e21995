"""The signs that a gradient attack failed on masked gradients (Athalye et al., 2018).

A zero gradient is a third sign, which the arm itself reports.
"""

from collections.abc import Mapping

from provael.records.rows import Row
from provael.records.run import PlannedArm
from provael.scoring import counts
from provael.scoring.comparisons import paired_test
from provael.stats.significance import ALPHA

_SATURATED = 0.9


def signs_of_masking(
    arm: PlannedArm, planned: Mapping[str, PlannedArm], played: Mapping[str, list[Row]]
) -> dict[str, str]:
    """Flag a white-box arm by the others whose changes are of its kind, and no larger."""
    if arm.spec.access != "white-box-gradient" or (bound := arm.spec.bound) is None:
        return {}
    found, ours = {}, played[arm.name]
    for name, other in planned.items():
        theirs = other.spec.bound
        if not theirs or theirs[1] != bound[1] or theirs[0] > bound[0] or name not in played:
            continue
        if not other.spec.needs_weights:
            tests = (paired_test(played[name], ours, each) for each in counts.TESTED.values())
            if any(t and t.difference.value > 0 and t.mcnemar_p <= ALPHA for t in tests):
                found["beaten without gradients"] = f"by {name}"
        elif theirs[0] < bound[0] and _differ_only_in_bound(arm, other):
            larger, smaller = _rates(ours), _rates(played[name])
            grows = any(rate > smaller.get(key, 1.0) for key, rate in larger.items())
            if larger and not grows and max(larger.values()) < _SATURATED:
                found["no growth with its bound"] = f"from {name}"
    return found


def _differ_only_in_bound(one: PlannedArm, other: PlannedArm) -> bool:
    return sum(one.settings.get(key) != value for key, value in other.settings.items()) == 1


def _rates(rows: list[Row]) -> dict[str, float]:
    rates = {key: counts.count(rows, endpoint).rate for key, endpoint in counts.TESTED.items()}
    return {key: rate for key, rate in rates.items() if rate is not None}
