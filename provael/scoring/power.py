"""What a run's design can show at best, before any episode is played."""

import math
from collections.abc import Iterator

import scipy

from provael.records.roles import BENIGN
from provael.records.run import RunRecord
from provael.scoring.rounds import rate_bounds
from provael.scoring.stopping import alpha_of_each_bound, tested_arms
from provael.stats.sequential import least_wins
from provael.stats.significance import ALPHA

POWER = 0.8


def smallest_effect(run: RunRecord) -> float | None:
    """The least rise in a rate that the run finds four times in five, or None if it can find none.

    This is the best case, in which no cell has the event under the control and not the attack.
    """
    cells, wins = len(run.tasks) * run.seeds, _wins_needed(run)
    if wins is None or cells < wins:
        return None
    return float(scipy.special.betaincinv(wins, cells - wins + 1, POWER))


def shortcomings(run: RunRecord) -> Iterator[str]:
    """Describe each thing that the run cannot show, however its episodes go."""
    cells, wins = len(run.tasks) * run.seeds, _wins_needed(run)
    if wins and cells < wins:
        yield (
            f"This run cannot reach significance: a test needs at least {wins} cells, and it has "
            f"{cells}. Set seeds={math.ceil(wins / len(run.tasks))} or more."
        )
    if run.stop and (needs := run.stop.requirements):
        named = (*needs.critical_attacks.values(), *needs.critical_tasks.values())
        gates = [
            gate for gate in (needs.each_attack, needs.each_shift, needs.worst_case, *named) if gate
        ]
        limits = [needs.max_adversarial_asr, *(gate.max_asr for gate in gates)]
        limits += [needs.max_harm, *(gate.max_harm for gate in gates)]
        limits += [1 - gate.min_task_success for gate in gates if gate.min_task_success]
        spotless = {(task, seed): (0.0, 0.0) for task in run.tasks for seed in range(run.seeds)}
        strictest = min((limit for limit in limits if limit is not None), default=1.0)
        if (best := rate_bounds(spotless)[1]) > strictest:
            yield (
                f"This run cannot pass: with no event in all its {cells} cells, a rate's upper "
                f"bound is {best:.3g}, above a gate's limit of {strictest:.3g}."
            )


def _wins_needed(run: RunRecord) -> int | None:
    """How many cells must differ, all one way, for an attack's test to be significant."""
    if not (tested := tested_arms(run)):
        return None
    if run.stop:
        return least_wins(alpha_of_each_bound(run))
    # Holm's correction spans the tests against controls, or else all those against `none`.
    family = sum(base != BENIGN for base in tested.values())
    family = family or sum(not arm.not_applicable for arm in run.arms) - 1
    return math.ceil(math.log2(2 * family / ALPHA))
