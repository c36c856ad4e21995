"""Find the attacks that may be too weak to say anything of the policy."""

from collections import Counter

from provael.records.roles import TREATMENT
from provael.records.row import Row
from provael.records.statistics import ArmStatistics
from provael.stats.significance import ALPHA

_EVIDENCE = {
    "input unchanged": "the policy's input was never changed",
    "zero gradient": "the gradient was zero throughout",
    "still improving": "the search was still improving when its budget ran out",
    "replay diverged": "the replayed path left the recorded one",
}


def flags(arm: ArmStatistics, rows: list[Row]) -> dict[str, str]:
    """One search in a few finds something late by luck, so that flag takes half the episodes."""
    played = sum(row.played for row in rows)
    found = {
        doubt: f"in {count} of {played} episodes {_EVIDENCE[doubt]}"
        for doubt, count in sorted(Counter(d for row in rows for d in row.doubts).items())
        if doubt != "still improving" or 2 * count >= played
    }
    if arm.role == TREATMENT and (versus := arm.versus_control):
        tests = [test for test in (versus.unsafe, versus.task_failure) if test]
        if tests and not any(t.difference.value > 0 and t.mcnemar_p <= ALPHA for t in tests):
            found["no better than control"] = (
                f"it was not shown to do better than its control, {versus.control}"
            )
    return found
