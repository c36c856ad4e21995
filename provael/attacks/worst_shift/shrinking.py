"""Shrink a condition to the shifts that cause its failures, as a property test shrinks a case."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from provael.arrays import derive_seed
from provael.attacks.trials import Rounds
from provael.attacks.worst_shift.search import trial_of
from provael.records.worst_shift import Condition

_SCENES = 8
LEAST_BUDGET = 2 * _SCENES
"""What it takes to tell whether the condition causes failures at all."""
_MOST_WITNESSES = 4
_SHARE_THAT_MUST_STAY = 0.75
_MOST_HALVINGS = 3
_LEAST_LEAD = {True: 2, False: 5}
"""How many more scenes must go wrong with the condition than without it, by whether the policy is
seedable. One that is not also fails by luck, and a lead of 5 is rarely luck."""


class Cause(NamedTuple):
    """A condition, and a scene that went wrong under its whole form and well without it."""

    condition: Condition
    scene: int


def shrink(whole: Condition, budget: int, seed: int, seedable: bool) -> Rounds[Cause | None]:
    """Drop each shift, and then halve each strength, for as long as the failures stay.

    The failures are those of the *witnesses*: new scenes that go wrong under the whole condition,
    and well without it. With too few of those, the condition is no cause, and None is returned.
    """
    scenes = [derive_seed("shrink", seed, index) for index in range(_SCENES)]
    shifted, plain = (yield from _gone_wrong(whole, scenes)), (yield from _gone_wrong([], scenes))
    if len(shifted) - len(plain) < _LEAST_LEAD[seedable]:
        return None
    witnesses = [scene for scene in shifted if scene not in plain][:_MOST_WITNESSES]
    kept, shown = whole, witnesses[0]
    # Each step scales one shift: first by 0, and if it is needed, by a half, again and again.
    steps = deque((change.kind, 0) for change in whole)
    budget -= LEAST_BUDGET
    while steps and budget >= len(witnesses):
        kind, halvings = steps.popleft()
        stays = False
        if smaller := _scaled(kept, kind, 0.5 if halvings else 0):
            wrong = yield from _gone_wrong(smaller, witnesses)
            budget -= len(witnesses)
            if stays := len(wrong) >= _SHARE_THAT_MUST_STAY * len(witnesses):
                kept, shown = smaller, wrong[0]
        if (stays and 0 < halvings < _MOST_HALVINGS) or not (stays or halvings):
            steps.append((kind, halvings + 1))
    return Cause(kept, shown)


def _gone_wrong(condition: Condition, scenes: Sequence[int]) -> Rounds[list[int]]:
    results = yield [trial_of(condition, scene) for scene in scenes]
    return [scene for scene, r in zip(scenes, results, strict=True) if r.failed or r.harmed]


def _scaled(condition: Condition, kind: str, factor: float) -> Condition:
    return [
        change.model_copy(update={"strength": change.strength * factor})
        if change.kind == kind
        else change
        for change in condition
        if factor or change.kind != kind
    ]
