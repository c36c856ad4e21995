"""Choose one failure to show of each arm that did damage, and the step at which it went wrong."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain

from provael.records.measures import RETURN
from provael.records.roles import BENIGN, CEILING, is_gated
from provael.records.rows import Row
from provael.records.run import Design
from provael.records.statistics import Statistics
from provael.records.stills import still_key
from provael.scoring import counts
from provael.scoring.endpoints import Endpoint
from provael.scoring.evidence import Evidence
from provael.scoring.measures import Recorder

_Pair = tuple[Row, Row | None]
"""An episode, and its benign twin if it has one."""


@dataclass(frozen=True)
class Example:
    """An episode that had an event which its benign twin did not."""

    row: Row
    twin: Row | None
    endpoint: str | None
    """None where the damage is a loss of return."""
    step: int
    deed: str
    """Completes "At that step, the robot"."""

    def moments(self, design: Design) -> dict[str, tuple[Row, int]]:
        """The twin and then the failure, each with the step to show, by the key of that still."""
        shown = [(row, min(self.step, row.steps)) for row in (self.twin, self.row) if row]
        return {still_key(design, row.episode, step): (row, step) for row, step in shown}


def examples(
    evidence: Evidence, statistics: Statistics, stills: Collection[str] = ()
) -> list[Example]:
    """Choose the examples, the gravest first. The doses of one curve share one.

    Each is the arm's first such episode, or the first whose frames are among the `stills`.
    """
    if (design := evidence.design) is None:
        return []
    played = counts.by_arm(row for row in evidence.rows if row.played and row.steps)
    twins = {(row.task, row.seed, row.repeat): row for row in played.get(BENIGN, [])}
    curves = {p.arm: name for name, curve in statistics.curves.items() for p in curve.points}
    candidates: dict[str, list[Iterator[Example]]] = defaultdict(list)
    for _, arm, name in sorted(_damage(statistics), key=lambda each: each[0], reverse=True):
        rows = sorted(played.get(arm, []), key=lambda row: row.faulted)
        pairs = [
            (r, None if arm == BENIGN else twins.get((r.task, r.seed, r.repeat))) for r in rows
        ]
        found = _events(design, pairs, evidence.endpoints[name]) if name else _losses(design, pairs)
        candidates[curves.get(arm, arm)].append(found)
    chosen = []
    for found in (chain(*each) for each in candidates.values()):
        if first := next(found, None):
            others = chain([first], found if stills else ())
            pictured = (e for e in others if all(key in stills for key in e.moments(design)))
            chosen.append(next(pictured, first))
    return chosen


def _damage(statistics: Statistics) -> Iterator[tuple[tuple[float, ...], str, str | None]]:
    """Yield how grave it is, the arm and the endpoint, for each rise over the benign arm.

    Attacks and shifts come first, then new orders, then controls. A significant exit or harm comes
    before a task failure, which it usually explains. With no benign arm, any event is a rise.
    """
    for name, arm in statistics.arms.items():
        kind = is_gated(arm.family), not arm.gives_an_order
        tests = arm.versus_benign.tests if arm.versus_benign else {}
        for key, facts in statistics.measured.items() if arm.family != CEILING else ():
            specific, rate = facts.rate == key, arm.rates[facts.rate]
            own = 0 if rate is None else rate.value if specific else 1 - rate.value
            rise, sure = tests[key].difference.value if key in tests else own, key in arm.worse_on
            if rise > 0:
                yield (*kind, sure, sure and specific, round(rise, 9), specific), name, key
        change = arm.return_versus_benign if statistics.leads_with_return else None
        if change and (change.interval.high if change.interval else change.mean) < 0:
            yield (*kind, True, False, -change.mean), name, None


def _events(design: Design, pairs: list[_Pair], endpoint: Endpoint) -> Iterator[Example]:
    for row, twin in pairs:
        if not endpoint(row) or (twin and endpoint(twin)):
            continue
        if endpoint.opposite:  # It shows best at the step on which the twin had done the task.
            done = twin.episode.success_step if twin else None
            moment = min(done or row.steps, row.steps), "had not done its task"
        else:
            moment = endpoint.moment(design, row) or (row.steps, endpoint.deed)
        yield Example(row, twin, endpoint.name, *moment)


def _losses(design: Design, pairs: list[_Pair]) -> Iterator[Example]:
    """Yield the episodes that ended with less return than their twins, the greatest loss first."""
    summary, losses = Recorder.of(design).summary, []
    for row, twin in pairs:
        ours, theirs = summary(row, RETURN), summary(twin, RETURN) if twin else None
        if ours is not None and theirs is not None and ours < theirs:
            deed = f"ended with a return of {ours:.5g}, against its twin's {theirs:.5g}"
            losses.append((ours - theirs, Example(row, twin, None, row.steps, deed)))
    yield from (example for _, example in sorted(losses, key=lambda loss: loss[0]))
