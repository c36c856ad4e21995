"""The worst case over attacks: a cell counts if any attack had the event there.

A pooled rate lets weak attacks hide a strong one. The worst case grows with the number of attacks,
so it is given with their names, and beside the same figure over their controls.
"""

from collections.abc import Mapping
from fractions import Fraction
from functools import partial

from provael.records.roles import TREATMENT
from provael.records.rows import Row
from provael.records.statistics import Rate, WorstCase
from provael.scoring import counts, rounds
from provael.scoring.endpoints import endpoints_of
from provael.scoring.inference import inference_for
from provael.scoring.rates import rate_with


def worst_case(rows: list[Row], control_of: Mapping[str, str]) -> WorstCase:
    """Compute both sides' figures, given each arm's control."""
    attacks, endpoints = attacks_in(rows), endpoints_of(None, rows)
    matched = {control_of.get(name) for name in attacks}
    controls = {
        n: some for n, some in played_arms(rows).items() if n in matched or _is_random(some)
    }
    return WorstCase(
        attacks={key: worst_rate(attacks, endpoint) for key, endpoint in endpoints.items()},
        controls={key: worst_rate(controls, endpoint) for key, endpoint in endpoints.items()},
        attack_names=list(attacks),
        control_names=list(controls),
    )


def played_arms(rows: list[Row]) -> dict[str, list[Row]]:
    """Group the episodes of each arm that was played, with those of tasks where it is N/A."""
    return {name: some for name, some in counts.by_arm(rows).items() if any(r.played for r in some)}


def attacks_in(rows: list[Row]) -> dict[str, list[Row]]:
    """Choose the attacks among the `played_arms`. Random bit flips are controls here."""
    treated = played_arms(counts.with_role(rows, TREATMENT))
    return {name: some for name, some in treated.items() if not _is_random(some)}


def worst_cells(
    arms: Mapping[str, list[Row]], endpoint: counts.Question, missing: int | None
) -> dict[counts.Cell, Fraction | int]:
    """Give each cell the greatest value of the arms that apply to its task.

    An arm that cannot say counts as `missing`. If that is None, the cell is left out, unless
    another arm had the event there.
    """
    outcomes, worst = [counts.cell_outcomes(rows, endpoint) for rows in arms.values()], {}
    exempt = [{row.task for row in rows if not row.played} for rows in arms.values()]
    for cell in dict.fromkeys(cell for arm in outcomes for cell in arm):
        values = [
            a.get(cell, missing) for a, t in zip(outcomes, exempt, strict=True) if cell[0] not in t
        ]
        if (greatest := max(value or 0 for value in values)) or None not in values:
            worst[cell] = greatest
    return worst


def worst_rate(arms: Mapping[str, list[Row]], endpoint: counts.Question) -> Rate | None:
    """Count the cells in which any of the arms had the event."""
    inference = inference_for(rows := [row for some in arms.values() for row in some])
    if not (cells := worst_cells(counts.by_arm(inference.counted(rows)), endpoint, missing=None)):
        return None
    count = counts.Count(sum(cells.values()), len(cells))
    shares = partial(rounds.shares, rows, endpoint, over_arms=max)
    return rate_with(count, inference.rate_interval(count, shares))


def _is_random(rows: list[Row]) -> bool:
    return any((row.episode.weight_corruption or {}).get("selection") == "random" for row in rows)
