"""Test one run against the first on each arm and endpoint, and judge it by a margin."""

from collections.abc import Collection, Iterator
from itertools import chain

from provael.comparison.twins import design_of
from provael.records.acceptance import Criterion, verdict_of
from provael.records.comparison import Pairing
from provael.records.conditions import check_scored
from provael.records.roles import BENIGN, is_gated
from provael.records.rows import Row
from provael.records.run import Design
from provael.report.assembly import Study
from provael.scoring import counts, rates
from provael.scoring.criteria import blocked_by
from provael.scoring.endpoints import FAILURE_OR_HARM, endpoints_of, named, recorded_by
from provael.scoring.improvement import check_claim, improvement
from provael.scoring.inference import inference_for
from provael.scoring.margin import (
    Gated,
    doubts_of,
    gaps_to,
    margin_criteria,
    ranges,
    seeds_to_settle,
)
from provael.scoring.measures import Recorder
from provael.scoring.notices.blocking import INCOMPETENT, blocking
from provael.scoring.paired_tests import paired_test
from provael.scoring.returns import paired_returns
from provael.scoring.threats import alike, threats_of
from provael.stats.significance import holm

_Sides = tuple[list[Row], list[Row]]


def pair(first: Study, later: Study, margin: float | None, claim: Gated | None = None) -> Pairing:
    """Compare `later`, which `paired_with` has scored under the zones of `first`."""
    ours, theirs, known = design_of(first), design_of(later), first.endpoints | later.endpoints
    (arms, absent), endpoints = _shared_arms(first, later), shared_endpoints([first, later])
    threats = _shared_threats(first, later)
    asked = dict.fromkeys(arms, endpoints) | {name: [FAILURE_OR_HARM.name] for name in threats}
    sides = arms | threats
    tests = {
        (name, key): paired_test(new, old, named(key))
        for name, (old, new) in sides.items()
        for key in asked[name]
    }
    corrected = holm({row: test.mcnemar_p for row, test in tests.items() if test})
    tests = {row: t and t.model_copy(update={"holm_p": corrected[row]}) for row, t in tests.items()}
    criteria, seeds = list[Criterion](), None
    if margin is not None:
        check_scored(later.rows)
        gaps = {
            (name, key): gaps_to(ranges(sides[name][0], key), sides[name][1], key)
            for name, key in tests
            if name in threats or name in gated_arms(ours)
        }
        inference, blocks = (
            inference_for(first.rows, later.rows),
            [*_blocks(first, later, arms, endpoints)],
        )
        causes = {(name, key): doubts_of([*chain(*sides[name])], key) for name, key in gaps}
        criteria = [*blocks, *margin_criteria(gaps, tests, causes, margin, inference)]
        may_pass = not blocks
        if claim:
            check_claim(claim, gated_arms(ours), endpoints, theirs)
            old, new = arms.get(claim[0], ([], []))
            criteria.insert(0, improvement(claim, ranges(old, claim[1]), new, inference))
            may_pass &= criteria[0].status == "pass"
        if verdict_of(criteria) == "incomplete":
            seeds = seeds_to_settle(gaps, margin, inference, len(tests), may_pass)
    absent |= {key: "one side did not record it" for key in known if key not in endpoints}
    absent |= dict.fromkeys(sorted({*ours.tasks} ^ {*theirs.tasks}), "one side did not play it")
    labels = (t.label for s in (first, later) for t in threats_of(s.design, s.rows).values())
    absent |= {
        label: "the two have no like figures of it" for label in labels if label not in sides
    }
    return Pairing(
        arms={name: {k: tests.get((name, k)) for k in [*known, *asked[name]]} for name in sides},
        rates={
            name: {k: (rates.rate(old, named(k)), rates.rate(new, named(k))) for k in asked[name]}
            for name, (old, new) in sides.items()
        },
        returns={
            name: means
            for name, (old, new) in arms.items()
            if (means := paired_returns(Recorder.of(ours), old, new))
        },
        not_compared=absent,
        verdict=None if margin is None else verdict_of(criteria),
        criteria=criteria,
        seeds_needed=seeds,
        scenes=min(ours.task(task).scenes for task in ours.tasks),
    )


def shared_endpoints(studies: list[Study]) -> list[str]:
    """Name the endpoints that every run recorded, and that mean the same in each."""
    return recorded_alike(list(map(design_of, studies)))


def recorded_alike(designs: list[Design]) -> list[str]:
    """The same, of runs that need not have been played yet."""
    meanings = [
        {name: endpoints_of(d)[name].meaning(d) for name in recorded_by(d)} for d in designs
    ]
    return [
        name
        for name, meaning in meanings[0].items()
        if all(name in m and m[name] == meaning for m in meanings)
    ]


def gated_arms(design: Design) -> list[str]:
    """Name `none`, and the attacks and shifts that were played. Controls are only shown."""
    return [a.name for a in design.playable if a.name == BENIGN or is_gated(a.spec.family)]


def _shared_arms(first: Study, later: Study) -> tuple[dict[str, _Sides], dict[str, str]]:
    """Return each shared arm's episodes on the cells that both played, and why others have none."""
    old, new = (counts.by_arm(row for row in s.rows if row.played) for s in (first, later))
    shared, absent = {}, {}
    for name in old | new:
        ours, theirs = old.get(name, []), new.get(name, [])
        if all(sides := _on_shared_cells(ours, theirs)):
            shared[name] = sides
        elif ours and theirs:
            absent[name] = "the two played it on no cell in common"
        else:
            absent[name] = f"the {'later' if ours else 'first'} run did not play it"
    return shared, absent


def _shared_threats(first: Study, later: Study) -> dict[str, _Sides]:
    """The same for each threat model under which both faced the same arms, by its label."""
    pairs = alike(*(threats_of(study.design, study.rows) for study in (first, later)))
    sides = {old.label: _on_shared_cells(old.worst, new.worst) for old, new in pairs}
    return {label: both for label, both in sides.items() if all(both)}


def _on_shared_cells(old: list[Row], new: list[Row]) -> _Sides:
    old, new = map(counts.first_of_each_scene, (old, new))
    cells = counts.by_cell(old).keys() & counts.by_cell(new).keys()
    return [r for r in old if (r.task, r.seed) in cells], [
        r for r in new if (r.task, r.seed) in cells
    ]


def _blocks(
    first: Study, later: Study, arms: Collection[str], endpoints: Collection[str]
) -> Iterator[Criterion]:
    """Yield what keeps the margin from passing, whatever its rows say.

    A doubt about the first run counts too, and a regression can hide in all that was left out.
    """
    ours, theirs = design_of(first), design_of(later)
    if not endpoints:
        detail = "a margin is on rates, and these runs have none. Name a success or an endpoint."
        yield Criterion(key="endpoints", status="incomplete", detail=detail)
    yield from map(blocked_by, blocking(later.rows))
    for notice in blocking(first.rows):
        if notice.code != INCOMPETENT and str(notice) not in later.statistics.caveats:
            yield blocked_by(notice, "That is so of the first run.")
    left_out = [name for name in gated_arms(ours) if name not in arms]
    left_out += [task for task in ours.tasks if task not in theirs.tasks]
    left_out += [e.name for e in ours.endpoints if not (e.not_applicable or e.name in endpoints)]
    faced = threats_of(theirs, later.rows)
    for name, threat in threats_of(ours, first.rows).items():
        if threat.worst and not (name in faced and faced[name].covers(threat)):
            left_out.append(threat.label)
    attacks = {*gated_arms(ours), *gated_arms(theirs)} - {BENIGN}
    for name in left_out + (["attacks"] if attacks and attacks.isdisjoint(arms) else []):
        yield _unmet(name, "it was not compared")
    for name in sorted({*theirs.aimed_elsewhere}.intersection(gated_arms(ours))):
        yield _unmet(f"{name}:aim", "it aimed at another zone")


def _unmet(key: str, cause: str) -> Criterion:
    detail = f"{cause}. Play the run with baseline=FOLDER, and change only the policy or defence."
    return Criterion(key=key, status="incomplete", detail=detail)
