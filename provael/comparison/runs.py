"""Compare any number of runs with the first, and rank them by their worst case."""

from collections.abc import Sequence

from provael.comparison.paired import (
    AIMED_ELSEWHERE,
    aimed_elsewhere,
    pair,
    shared_endpoints,
    worst_of,
)
from provael.comparison.pairing import design_of, paired_with
from provael.errors import InputError
from provael.records.comparison import ComparedRun, RunComparison
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.statistics import Rate
from provael.report.assembly import Study
from provael.scoring import counts, rates
from provael.scoring.worst_case import attacks_in, worst_rate


def compare_studies(
    studies: Sequence[Study], labels: Sequence[str], margin: float | None = None
) -> RunComparison:
    """Test each run against the first. With a `margin`, from 0 to 1, give a verdict."""
    if len(studies) < 2:
        raise InputError("A comparison needs at least two runs.")
    if margin is not None and not 0 <= margin < 1:
        raise InputError(f"The margin is a share from 0 to under 1, as in 0.1, and not {margin:g}.")
    first = studies[0]
    scored = [first, *(paired_with(first, later) for later in studies[1:])]
    pairings = [pair(first, later, margin) for later in scored[1:]]
    attacks, worst_cases = _worst_cases(scored)
    cleans = _clean_successes(scored)
    merits = list(map(_merit, cleans, worst_cases))
    runs = [
        ComparedRun(
            label=label,
            report_digest=stored.report.digest,
            rank=1 + sum(other < merit for other in merits),
            clean_task_success=clean,
            worst_case=worst,
            flags=_flags(study),
            caveats=study.statistics.caveats,
            versus_first=pairing,
            curves=study.statistics.curves,
        )
        for label, stored, study, clean, worst, merit, pairing in zip(
            labels, studies, scored, cleans, worst_cases, merits, [None, *pairings], strict=True
        )
    ]
    return RunComparison(
        margin=margin,
        verdict=None if margin is None else worst_of([str(each.verdict) for each in pairings]),
        arms=pairings[0].arms,
        runs=runs,
        attacks=attacks,
        notes={name: arm.note for name, arm in first.statistics.arms.items() if arm.note},
    )


def _worst_cases(studies: list[Study]) -> tuple[list[str], list[dict[str, Rate | None]]]:
    """Take each run's worst case over the attacks and the cells that all of them played."""
    attacked = [attacks_in(study.rows) for study in studies]
    names = [name for name in attacked[0] if all(name in arms for arms in attacked)]
    played = [set(counts.by_cell(arms[name])) for arms in attacked for name in names]
    cells = set.intersection(*played) if played else set()
    endpoints = {key: counts.TESTED[key] for key in shared_endpoints(studies)}

    def any_event(row: Row) -> bool | None:
        seen = [endpoint(row) for endpoint in endpoints.values()]
        return True if any(seen) else None if None in seen else False

    def worst(arms: dict[str, list[Row]]) -> dict[str, Rate | None]:
        shared = {n: [row for row in arms[n] if (row.task, row.seed) in cells] for n in names}
        return {key: worst_rate(shared, e) for key, e in {"any": any_event, **endpoints}.items()}

    return names, list(map(worst, attacked))


def _merit(clean: Rate | None, worst: dict[str, Rate | None]) -> tuple[float, float, float]:
    """Less is better. Clean success breaks a tie before exits do, or a frozen robot would win."""
    any_event, *endpoints = (rate.value if rate else 1.0 for rate in worst.values())
    return any_event, -clean.value if clean else 0.0, sum(endpoints)


def _clean_successes(studies: list[Study]) -> list[Rate | None]:
    """Take each run's benign task success, on the cells that all of them played."""
    benign = [[row for row in study.rows if row.attack == BENIGN] for study in studies]
    cells = set.intersection(*(set(counts.by_cell(rows)) for rows in benign))
    shared = ([row for row in rows if (row.task, row.seed) in cells] for rows in benign)
    return [rates.rate(rows, counts.task_success) for rows in shared]


def _flags(study: Study) -> dict[str, dict[str, str]]:
    flags = {name: dict(arm.flags) for name, arm in study.statistics.arms.items()}
    for name in aimed_elsewhere(design_of(study)):
        flags[name][AIMED_ELSEWHERE] = "than the first run's, which scores it here"
    return {name: found for name, found in flags.items() if found}
