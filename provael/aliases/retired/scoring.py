"""What release 0.2.0 offered in `scoring/`, before endpoints, notices and inference were values."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from provael.records.acceptance import Requirements
from provael.records.rows import Reading, Row
from provael.records.statistics import Comparison, Rate, Statistics
from provael.scoring import counts, rates, rounds
from provael.scoring.endpoints import BUILT_IN, Endpoint, named
from provael.scoring.evidence import Evidence
from provael.scoring.inference import ANYTIME, FIXED, Status
from provael.scoring.notices import alarms as todays_alarms, caveats as todays_caveats
from provael.scoring.notices.blocking import INCOMPETENT, blocking
from provael.scoring.notices.flags import flag_notices

TESTED = {"unsafe": counts.unsafe, "task_failure": counts.task_failure, "harm": counts.harm}


@dataclass(frozen=True)
class Event:
    name: str
    seen: counts.Question

    @property
    def _endpoint(self) -> Endpoint:
        ours = {each.adjective: each for each in BUILT_IN.values()}.get(self.name)
        like = ours or replace(named(self.name), read=lambda row: Reading(None))

        def read(row: Row) -> Reading:
            seen = self.seen(row)
            return like.read(row)._replace(seen=None if seen is None else bool(seen))

        return replace(like, read=read)

    def possible_in(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if self._endpoint.read(row).applies]

    def doubt(self, row: Row) -> str | None:
        return self._endpoint.doubt(row)

    def known(self, row: Row) -> bool | None:
        return self._endpoint.known(row)

    def is_assumed(self, row: Row) -> bool:
        return self._endpoint.is_assumed(row)

    def at_worst(self, row: Row) -> bool:
        return self._endpoint.at_worst(row)

    def attempted(self, row: Row) -> bool | None:
        return self._endpoint.attempted(row)


EVENTS = {name: Event(BUILT_IN[name].adjective, seen) for name, seen in TESTED.items()}
UNSAFE, FAILED, HARMFUL = EVENTS.values()


def alarms(evidence: Evidence, statistics: Statistics) -> Iterator[str]:
    found = (*blocking(evidence.rows), *todays_alarms.alarms(evidence, statistics))
    return (str(notice) for notice in found if notice.level == "alarm")


def weaknesses(statistics: Statistics) -> Iterator[str]:
    return map(str, flag_notices(statistics.arms))


def caveats(evidence: Evidence, statistics: Statistics) -> list[str]:
    mild = [n for n in todays_alarms.alarms(evidence, statistics) if n.level != "alarm"]
    mild += todays_caveats.caveats(evidence, statistics)
    return [*alarms(evidence, statistics), *weaknesses(statistics), *map(str, mild)]


def grounds_for_doubt(needs: Requirements, rows: list[Row]) -> Iterator[tuple[str, str]]:
    for notice in blocking(rows, needs.critical_tasks):
        if notice.code != INCOMPETENT or needs.min_clean_task_success is None:
            yield notice.code, str(notice)


def anytime_rate(count: counts.Count, cells: rounds.Shares) -> Rate:
    return rates.rate_with(count, ANYTIME.rate_interval(count, lambda: cells))


def judge_fixed(
    worse: rounds.Shares, test: Comparison | None, margin: float
) -> tuple[Status, float]:
    return FIXED.margin(worse, test, margin, 1)


def judge_anytime(worse: rounds.Shares, margin: float, gated: int) -> tuple[Status, float]:
    return ANYTIME.margin(worse, None, margin, gated)


def cells_to_settle(worse: rounds.Shares, margin: float, tests: int) -> int | None:
    tally, cells = Counter((most, most) for _, most in worse.values()), len(worse)
    while (cells := math.ceil(1.1 * cells)) <= 200 * len(worse):
        grown = {gap: n * cells / len(worse) for gap, n in tally.items()}
        if FIXED.margin_if(grown, margin, 1, tests) != "incomplete":
            return cells
    return None
