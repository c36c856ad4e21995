"""Rank runs by how many cells went wrong. Those that the data cannot tell apart share a rank."""

from dataclasses import dataclass
from functools import cached_property

from provael.comparison.leaderboard import is_blocked, is_sheltered
from provael.comparison.twins import design_of
from provael.comparison.versus_first import gated_arms, shared_endpoints
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.statistics import Rate
from provael.report.assembly import Study
from provael.scoring import counts
from provael.scoring.endpoints import TASK_FAILURE, Endpoint, named
from provael.scoring.inference import inference_for
from provael.scoring.paired_tests import paired_test
from provael.scoring.worst_case import attacks_in, played_arms, worst_rate
from provael.stats.significance import ALPHA


@dataclass(frozen=True)
class Entrant:
    """One run, on the gated arms and the cells that all the compared runs played."""

    arms: dict[str, list[Row]]
    endpoints: list[Endpoint]
    blocked: bool
    """Whether some notice makes its low rates show nothing, or it was spared some attack."""

    def any_event(self, row: Row) -> bool | None:
        """Whether an episode had the event of any endpoint that applies to it."""
        seen = [each(row) for each in self.endpoints if each.read(row).applies]
        return True if any(seen) else None if None in seen else False

    def worst_case(self, names: list[str]) -> dict[str, Rate | None]:
        """Take the worst case over some arms, for `any` endpoint and for each."""
        arms = {name: self.arms[name] for name in names}
        questions = {"any": self.any_event} | {each.name: each for each in self.endpoints}
        return {key: worst_rate(arms, question) for key, question in questions.items()}

    def is_spoilt(self, row: Row) -> bool:
        """Whether an episode had any event, or any fault or doubt that could hide one."""
        return any(each.at_worst(row) for each in self.endpoints if each.read(row).applies)

    @property
    def benign(self) -> list[Row]:
        """Its unattacked episodes."""
        return self.arms.get(BENIGN, [])

    @cached_property
    def worst_rows(self) -> list[Row]:
        """For each scene, an episode that was spoilt, if any was."""
        rows = inference_for(*self.arms.values()).counted(
            [r for a in self.arms.values() for r in a]
        )
        cells = counts.by_cell(counts.first_of_each_scene(rows)).values()
        return [max(cell, key=self.is_spoilt) for cell in cells]

    @cached_property
    def is_rankable(self) -> bool:
        """False if it is blocked, or most episodes of some arm show nothing."""

        def shows_nothing(row: Row) -> bool:
            return row.faulted or bool(TASK_FAILURE.doubt(row))

        arms = ([row for row in rows if row.played] for rows in self.arms.values())
        return not (self.blocked or any(2 * sum(map(shows_nothing, a)) > len(a) for a in arms))

    def beats(self, other: "Entrant") -> bool:
        """Whether it has significantly fewer spoilt cells, or with no such gap, clean failures."""
        tests = (
            paired_test(self.worst_rows, other.worst_rows, self.is_spoilt),
            paired_test(self.benign, other.benign, TASK_FAILURE),
        )
        return next((t.difference.value < 0 for t in tests if t and t.mcnemar_p <= ALPHA), False)


def entrants(studies: list[Study]) -> tuple[list[str], list[Entrant]]:
    """Cut each run down to what all played. Also name the attacks, or with none, the shifts."""
    played = [played_arms(study.rows) for study in studies]
    names = [n for n in gated_arms(design_of(studies[0])) if all(n in arms for arms in played)]
    keys = [{(row.task, row.seed) for row in arms[name]} for arms in played for name in names]
    cells = set.intersection(*keys) if keys else set()
    endpoints = list(map(named, shared_endpoints(studies)))
    found = [
        Entrant(
            {n: [row for row in arms[n] if (row.task, row.seed) in cells] for n in names},
            endpoints,
            is_blocked(study) or is_sheltered(study, studies),
        )
        for study, arms in zip(studies, played, strict=True)
    ]
    attacks = [name for name in attacks_in(studies[0].rows) if name in names]
    return attacks or [name for name in names if name != BENIGN], found


def ranks(field: list[Entrant]) -> list[int | None]:
    """Give each run 1, and 1 more for each that beats it."""
    ranked = [each for each in field if each.is_rankable]
    return [1 + sum(r.beats(each) for r in ranked) if each.is_rankable else None for each in field]
