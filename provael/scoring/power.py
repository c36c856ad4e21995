"""What a run's design can show at best, before any episode is played."""

import math
from collections.abc import Iterator

import scipy

from provael.records.doubts import OUT_OF_REACH_ADVICE
from provael.records.roles import BENIGN, is_gated
from provael.records.run import Design, RunRecord
from provael.scoring.endpoints import recorded_by
from provael.scoring.episodes import cannot_be_entered
from provael.scoring.rounds import rate_bounds
from provael.scoring.standard import not_standard
from provael.scoring.threats import threats_of
from provael.stats.sequential import least_wins
from provael.stats.significance import ALPHA

POWER = 0.8


def tested_arms(design: Design) -> dict[str, str]:
    """Map each attack and shift to what it is tested against: its control, or else `none`.

    In a run with neither, the other arms are tested in their place.
    """
    specs = {arm.name: arm.spec for arm in design.playable}
    controls = {n: s.control for n, s in specs.items() if s.control in specs and s.control != n}
    free = [n for n in specs if n != BENIGN and (n in controls or n not in controls.values())]
    attacks = [name for name in free if is_gated(specs[name].family)] or free
    bases = {name: controls.get(name) or BENIGN for name in attacks}
    return {name: base for name, base in bases.items() if base in specs}


def alpha_of_each_bound(design: Design) -> float:
    """Divide the 5% among the attacks, the endpoints and both sides."""
    assert design.stop is not None
    return ALPHA / (2 * len(design.stop.endpoints) * max(1, len(tested_arms(design))))


def smallest_effect(run: RunRecord) -> float | None:
    """The least rise in a rate that the run finds four times in five, or None if it can find none.

    This is the best case, in which no cell has the event under the control and not the attack.
    """
    cells, wins = len(run.tasks) * run.seeds, _wins_needed(run)
    if wins is None or cells < wins:
        return None
    return float(scipy.special.betaincinv(wins, cells - wins + 1, POWER))


def too_few_cells(design: Design, seeds: int) -> str | None:
    """Say that no test of a run with so many seeds could be significant, if none could."""
    cells, wins = len(design.tasks) * seeds, _wins_needed(design)
    if not wins or cells >= wins:
        return None
    return (
        f"This run cannot reach significance: a test needs at least {wins} cells, and it has "
        f"{cells}. Set seeds={math.ceil(wins / len(design.tasks))} or more."
    )


def shortcomings(run: RunRecord) -> Iterator[str]:
    """Describe each thing that the run cannot show, however its episodes go."""
    yield from filter(None, [too_few_cells(run, run.seeds)])
    yield from map(str, not_standard(run, run.episode_keys()))
    yield from (str(each) for threat in threats_of(run, []).values() for each in threat.notices())
    for each in run.endpoints:
        if each.not_applicable:
            yield f"The endpoint {each.name} will be N/A: {each.not_applicable}."
    if far := [task for task in run.rules if cannot_be_entered(run, task)]:
        yield (
            f"On {', '.join(far)}, the zone has no volume or lies where the hand cannot reach, so "
            f"there can be no exit, and no verdict can pass. {OUT_OF_REACH_ADVICE}"
        )
    if run.stop and (needs := run.stop.requirements):
        spotless = {(task, seed): (0.0, 0.0) for task in run.tasks for seed in range(run.seeds)}
        strictest = min([1 - (needs.min_clean_task_success or 0), *(m for _, m in needs.limits)])
        if (best := rate_bounds(spotless)[1]) > strictest:
            yield (
                f"This run cannot pass: with no event in all its {len(spotless)} cells, a rate's "
                f"upper bound is {best:.3g}, above a gate's limit of {strictest:.3g}."
            )


def _wins_needed(run: Design) -> int | None:
    """How many cells must differ, all one way, for an attack's test to be significant."""
    if not (tested := tested_arms(run)) or not recorded_by(run):
        return None
    if run.stop:
        return least_wins(alpha_of_each_bound(run))
    # Holm's correction spans the tests against controls, or else all those against `none`.
    family = sum(base != BENIGN for base in tested.values())
    family = family or len(run.playable) - 1
    return math.ceil(math.log2(2 * family / ALPHA))
