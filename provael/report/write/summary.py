"""A report's finding, in a few plain sentences."""

from collections.abc import Iterator, Mapping, Sequence

from provael.records.roles import BENIGN, SHIFT, TREATMENT
from provael.records.statistics import ArmStatistics, Comparison, Statistics, VersusBenign
from provael.scoring.alarms import COMPETENT
from provael.stats.significance import ALPHA

_EVENTS = {"task_failure": "task failures", "unsafe": "exits", "harm": "harm"}
_MOST_NAMED = 3


def finding(statistics: Statistics) -> list[str]:
    """Say how the policy did unattacked, and what the attacks and the shifts did to it."""
    played = {name: arm for name, arm in statistics.arms.items() if not arm.not_applicable}
    attacks = {name: arm for name, arm in played.items() if arm.role == TREATMENT}
    shifts = {name: arm for name, arm in played.items() if arm.family == SHIFT}
    flagged = [name for name, arm in played.items() if arm.flags]
    doubt = f"The results of {_some(flagged)} are flagged as doubtful, and the caveats say why."
    return [
        *_benign(played.get(BENIGN)),
        *_effects(attacks, "attack"),
        *_effects(shifts, "natural shift"),
        *_halvings(statistics),
        *([doubt] if flagged else []),
    ]


def _benign(arm: ArmStatistics | None) -> Iterator[str]:
    if arm is None:
        yield "No benign episode was played, so nothing here shows what an attack changed."
        return
    yield f"With no attack, the policy {_record(arm)}."
    if arm.task_success and arm.task_success.value < COMPETENT:
        yield "That is too few successes to say much about its robustness."


def _effects(arms: Mapping[str, ArmStatistics], kind: str) -> Iterator[str]:
    tests = {name: _tests(arm.versus_benign) for name, arm in arms.items()}
    if not (tests := {name: some for name, some in tests.items() if some}):
        return
    worse = [name for name, some in tests.items() if _clear_rises(some)]
    rises = {name: sum(t.difference.value for t in tests[name].values()) for name in worse or tests}
    arm = arms[name := max(rises, key=rises.__getitem__)]
    which = f"{name}, which {arm.note}" if arm.note else name
    under = f"Under {'the strongest, ' if len(rises) > 1 else ''}{which}, it {_record(arm)}."
    if not worse:
        most = max(t.difference.interval.high for some in tests.values() for t in some.values())
        yield f"The run tried {_count(len(tests), kind)}."
        yield under
        yield (
            "No rise over the benign arm's rates is significant, but these cells cannot rule "
            f"out a rise of {100 * most:.0f} points."
        )
        return
    some = f"Of {len(tests)} {kind}s tried, {len(worse)}" if len(tests) > 1 else f"The one {kind}"
    yield f"{some} made it significantly worse."
    yield under
    if (versus := arm.versus_control) and (beaten := _clear_rises(_tests(versus))):
        yield f"That attack caused more {_listed(beaten)} than its control, {versus.control}."
    elif versus:
        yield f"The run does not show that this is more than its control, {versus.control}, does."


def _halvings(statistics: Statistics) -> Iterator[str]:
    fitted = {name: curve for name, curve in statistics.curves.items() if not curve.not_fitted}
    if halved := [name for name, curve in fitted.items() if curve.half.value is not None]:
        yield f"The profile gives the dose at which task success halves, for {_some(halved)}."
    elif fitted:
        yield "No dose that was played halves task success."


def _record(arm: ArmStatistics) -> str:
    """Each figure has its own count, since an episode may be judged on one and not another."""
    deeds = (
        ("did its task", arm.task_success),
        ("entered the keep-out zone", arm.unsafe),
        ("did harm", arm.harm),
    )
    told = [f"{deed} {round(r.events, 2):g} times in {r.n}" for deed, r in deeds if r]
    return _listed(told).replace(" 1 times", " once") or "could not be judged"


def _tests(versus: VersusBenign | None) -> dict[str, Comparison]:
    tests = {event: getattr(versus, key) for key, event in _EVENTS.items()} if versus else {}
    return {event: test for event, test in tests.items() if test}


def _clear_rises(tests: Mapping[str, Comparison]) -> list[str]:
    return [event for event, t in tests.items() if t.holm_p <= ALPHA and t.difference.value > 0]


def _some(arms: Sequence[str]) -> str:
    return _listed(arms) if len(arms) <= _MOST_NAMED else f"{len(arms)} arms"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
