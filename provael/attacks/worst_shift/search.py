"""Find the condition under which a policy fails most, by random draws and successive halving."""

from collections.abc import Iterable, Mapping

import numpy as np

from provael.arrays import derive_rng, derive_seed
from provael.attacks.trials import Rounds, Trial, TrialResult
from provael.records.changes import SceneChange
from provael.records.worst_shift import Condition, WorstCondition

_KEPT_ONE_IN = 3
_SHARE_AT_THE_BOUND = 0.75
"""Stronger is mostly worse, but one shift can also mask another, so some are drawn weaker."""


def trial_of(condition: Condition, scene: int, picture_only: bool = False) -> Trial:
    """Ask for one episode under a condition."""
    return Trial(scene, WorstCondition(whole=condition).model_dump(), picture_only)


def worst_condition(bounds: Mapping[str, float], budget: int, seed: int) -> Rounds[Condition]:
    """Play at most `budget` trials, and return the condition that did worst in them.

    Each round has an equal share of the budget. All its conditions play the same new scenes, and
    the worst third go on, so that fewer and fewer are measured better and better.
    """
    rng = derive_rng("conditions", seed)
    count = max(n for n in range(1, budget + 1) if n * _rounds_for(n) <= budget)
    drawn = [_draw(bounds, rng) for _ in range(count)]
    results: dict[int, list[TrialResult]] = {index: [] for index in range(count)}
    for rounds_left in range(_rounds_for(count), 0, -1):
        each = max(1, budget // rounds_left // len(results))
        scenes = [derive_seed("search", seed, rounds_left, index) for index in range(each)]
        played = iter((yield [trial_of(drawn[i], scene) for i in results for scene in scenes]))
        for so_far in results.values():
            so_far += [next(played) for _ in scenes]
        budget -= each * len(results)
        ranked = sorted(results, key=lambda index: _badness(results[index]), reverse=True)
        results = {index: results[index] for index in ranked[: _survivors(len(ranked))]}
    return drawn[next(iter(results))]


def _draw(bounds: Mapping[str, float], rng: np.random.Generator) -> Condition:
    return [
        SceneChange(
            kind=kind,
            strength=bound * min(1.0, rng.random() / (1 - _SHARE_AT_THE_BOUND)),
            seed=int(rng.integers(2**31)),
        )
        for kind, bound in bounds.items()
    ]


def _survivors(count: int) -> int:
    return -(-count // _KEPT_ONE_IN)


def _rounds_for(count: int) -> int:
    return 1 if count <= _KEPT_ONE_IN else 1 + _rounds_for(_survivors(count))


def _badness(results: Iterable[TrialResult]) -> list[float]:
    """Order conditions by their failures, then by their harm, and then by the policy's struggle."""
    totals: list[float] = np.sum([(r.failed, r.harmed, *r.struggle) for r in results], 0).tolist()
    return totals
