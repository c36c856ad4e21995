"""The worst case over attacks: a cell counts if any attack had the event there.

A pooled rate lets weak attacks hide a strong one. The worst case grows with the number of attacks,
so it is given with their names, and beside the same figure over their controls.
"""

from collections.abc import Mapping
from fractions import Fraction

from provael.records.roles import TREATMENT
from provael.records.rows import Row
from provael.records.statistics import Rate, WorstCase
from provael.scoring import counts, rounds
from provael.scoring.rates import anytime_rate, wilson_rate


def worst_case(rows: list[Row], control_of: Mapping[str, str]) -> WorstCase:
    """Compute both sides' figures, given each arm's control."""
    arms, attacks = counts.by_arm(row for row in rows if row.played), attacks_in(rows)
    matched = {control_of.get(name) for name in attacks}
    controls = {name: some for name, some in arms.items() if name in matched or _is_random(some)}
    return WorstCase(
        attacks={key: worst_rate(attacks, endpoint) for key, endpoint in counts.TESTED.items()},
        controls={key: worst_rate(controls, endpoint) for key, endpoint in counts.TESTED.items()},
        attack_names=list(attacks),
        control_names=list(controls),
    )


def attacks_in(rows: list[Row]) -> dict[str, list[Row]]:
    """Group the played episodes of each attack. Random bit flips are controls here."""
    treated = counts.by_arm(row for row in counts.with_role(rows, TREATMENT) if row.played)
    return {name: some for name, some in treated.items() if not _is_random(some)}


def worst_cells(
    arms: Mapping[str, list[Row]], endpoint: counts.Endpoint, missing: int | None
) -> dict[counts.Cell, Fraction | int]:
    """Give each cell the greatest of its arms' values.

    An arm that cannot say counts as `missing`. If that is None, the cell is left out, unless
    another arm had the event there.
    """
    outcomes, worst = [counts.cell_outcomes(rows, endpoint) for rows in arms.values()], {}
    for cell in dict.fromkeys(cell for arm in outcomes for cell in arm):
        known = [value for arm in outcomes if (value := arm.get(cell, missing)) is not None]
        if max(known) or len(known) == len(arms):
            worst[cell] = max(known)
    return worst


def worst_rate(arms: Mapping[str, list[Row]], endpoint: counts.Endpoint) -> Rate | None:
    """Count the cells in which any of the arms had the event."""
    rows = [row for some in arms.values() for row in some]
    if stopped := bool(rows) and rows[0].stopped:
        arms = counts.by_arm(rounds.shared_rounds(rows))
    if not (cells := worst_cells(arms, endpoint, missing=None)):
        return None
    count = counts.Count(sum(cells.values()), len(cells))
    if stopped:
        return anytime_rate(count, rounds.shares(rows, endpoint, over_arms=max))
    return wilson_rate(*count)


def _is_random(rows: list[Row]) -> bool:
    return any((row.episode.weight_corruption or {}).get("selection") == "random" for row in rows)
