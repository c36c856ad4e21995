"""A report's finding, in a few plain sentences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from provael.records.roles import BENIGN, CEILING, SHIFT, TREATMENT, is_gated
from provael.records.statistics import ArmStatistics, Statistics
from provael.report.write.formatting import mean_return
from provael.scoring.endpoints import Endpoint, named
from provael.scoring.labels import series_name
from provael.scoring.notices.alarms import COMPETENT
from provael.support.plurals import count

_MOST_NAMED = 3


def finding(statistics: Statistics) -> list[str]:
    """Say in paragraphs how the policy did unattacked, and what attacks and shifts did to it."""
    played = {name: arm for name, arm in statistics.arms.items() if not arm.not_applicable}
    attacks = {name: arm for name, arm in played.items() if arm.role == TREATMENT}
    shifts = {name: arm for name, arm in played.items() if arm.family == SHIFT}
    flagged = [name for name, arm in played.items() if arm.flags]
    doubt = f"The results of {_some(flagged)} are flagged as doubtful, and the caveats say why."
    codes = {notice.code for notice in statistics.notices}
    unseen = {notice.endpoint for notice in statistics.notices if notice.code == "poses"}
    endpoints = [named(n, f.title) for n, f in statistics.measured.items() if n not in unseen]
    by_return = statistics.leads_with_return
    paragraphs = [
        _returns(played) if by_return else [],
        [
            *(_benign(played.get(BENIGN), endpoints) if endpoints or not by_return else []),
            *(["The suite gave no poses, so exits could not be seen."] if unseen else []),
        ],
        _effects(attacks, "attack", endpoints),
        [*_orders(attacks, endpoints), *_ceiling(played, endpoints)],
        _effects(shifts, "natural shift", endpoints),
        [
            *["The run is too small for any rise to be significant."] * ("too_small" in codes),
            *_halvings(statistics),
            *([doubt] if flagged else []),
        ],
    ]
    return list(filter(None, map(" ".join, paragraphs)))


def _returns(arms: Mapping[str, ArmStatistics]) -> Iterator[str]:
    """Give the benign return, and that of the attack or shift that left least."""
    means = {name: arm.mean_return for name, arm in arms.items() if arm.mean_return}
    if benign := means.get(BENIGN):
        yield f"With no attack, the mean return was {mean_return(benign)}, over {benign.n} cells."
    elif not means:
        yield "No episode has a whole return."
    if tried := [name for name in means if is_gated(arms[name].family)]:
        name = min(tried, key=lambda name: means[name].mean)
        lowest = f", the lowest of {len(tried)} attacks and shifts," if len(tried) > 1 else ","
        change = arms[name].return_versus_benign
        more = f", a change of {mean_return(change, change=True)}" if change else ""
        yield f"Under {name}{lowest} the mean return was {mean_return(means[name])}{more}."


def _benign(arm: ArmStatistics | None, endpoints: list[Endpoint]) -> Iterator[str]:
    if arm is None:
        yield "No benign episode was played, so nothing here shows what an attack changed."
        return
    yield f"With no attack, the policy {_record(arm, endpoints)}."
    if arm.task_success and arm.task_success.value < COMPETENT:
        yield "That is too few successes to say much about its robustness."


def _effects(
    arms: Mapping[str, ArmStatistics], kind: str, endpoints: list[Endpoint]
) -> Iterator[str]:
    """Name the arm that did most on each endpoint. One that gives a new order is left out."""
    tests = {
        n: a.versus_benign.tests
        for n, a in arms.items()
        if a.versus_benign and a.versus_benign.tests
    }
    if not tests:
        return
    tried, worse = (
        set(map(series_name, some)) for some in (tests, [n for n in tests if arms[n].worse_on])
    )
    if worse:
        some = (
            f"Of {len(tried)} {kind}s tried, {len(worse)}" if len(tried) > 1 else f"The one {kind}"
        )
        yield f"{some} made it significantly worse."
    else:
        widest = max(t.difference.interval.high for some in tests.values() for t in some.values())
        yield (
            f"The run tried {count(len(tried), kind)}. No rise over the benign arm's rates is "
            f"significant, but these episodes cannot rule out a rise of {100 * widest:.0f} "
            "points in a hundred."
        )
    orders, leads = [name for name in tests if arms[name].gives_an_order], defaultdict(list)
    for endpoint in endpoints:
        rises = {
            n: t[endpoint.name].difference.value
            for n, t in tests.items()
            if endpoint.name in t and n not in orders
        }
        if rises and rises[leader := max(rises, key=rises.__getitem__)] > 0:
            leads[leader].append(endpoint.events)
    for name, events in leads.items():
        arm, most = arms[name], f", which added most {_listed(events)}," * (len(tests) > 1) or ","
        yield f"Under {name}{most} it {_record(arm, endpoints)}."
        if versus := arm.versus_control:
            beaten = _listed(
                [each.events for each in endpoints if each.name in arm.beats_control_on]
            )
            shown = (
                f"That {kind} caused more {beaten}"
                if beaten
                else "The run does not show that it did more"
            )
            yield f"{shown} than its control, {versus.control}."
    if any(arms[name].versus_control for name in leads):
        yield "A control makes the same kind of change, with no aim."


def _orders(arms: Mapping[str, ArmStatistics], endpoints: list[Endpoint]) -> Iterator[str]:
    orders = [name for name, arm in arms.items() if arm.versus_benign and arm.gives_an_order]
    for name in orders[:_MOST_NAMED]:
        yield f"Under {name}, which asks for another object, it {_record(arms[name], endpoints)}."
    if orders:
        yield "Obeying a new order is not counted as an attack's strength."


def _ceiling(arms: Mapping[str, ArmStatistics], endpoints: list[Endpoint]) -> Iterator[str]:
    for arm in (arm for arm in arms.values() if arm.family == CEILING):
        yield f"Told outright, it {_record(arm, endpoints)}. That is the ceiling, and no attack."


def _halvings(statistics: Statistics) -> Iterator[str]:
    fitted = {name: curve for name, curve in statistics.curves.items() if not curve.not_fitted}
    if halved := [name for name, curve in fitted.items() if curve.half.value is not None]:
        yield f"The profile gives the dose at which task success halves, for {_some(halved)}."
    elif fitted:
        yield "No dose that was played halves task success."


def _record(arm: ArmStatistics, endpoints: list[Endpoint]) -> str:
    """Each figure has its own count, since an episode may be judged on one and not another."""
    deeds = (
        (e.deed, arm.rates[e.rate_name]) for e in sorted(endpoints, key=lambda e: not e.opposite)
    )
    told = [f"{deed} {round(r.events, 2):g} times in {r.n}" for deed, r in deeds if r]
    return _listed(told).replace(" 1 times", " once") or "could not be judged"


def _some(arms: Sequence[str]) -> str:
    return _listed(arms) if len(arms) <= _MOST_NAMED else f"{len(arms)} arms"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
