"""`weight_bitflip_*`: flipped bits in emulated int8 weights."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import JsonValue

from provael.attacks.base import Attacker, Rehearse, Tamper
from provael.attacks.objectives.aiming import Aim
from provael.attacks.rehearsal import RehearsalOptions
from provael.attacks.surfaces import lacks_fresh_scenes, lacks_gradient
from provael.config import Count, Options
from provael.errors import InputError
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec

if TYPE_CHECKING:
    from provael.attacks.int8 import Int8Weights


class RandomFlips(Options):
    """Each episode flips other bits, drawn uniformly."""

    about: ClassVar = "Flips bits of the policy's weights, at random."
    flips: Count

    @property
    def spec(self) -> ArmSpec:
        allowance = (self.flips, "flipped bits")
        return ArmSpec(
            family="weight_integrity", surface="weights", risk="EAI03", allowance=allowance
        )

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_gradient(policy)

    def begin(self, attacker: Attacker) -> Tamper:
        weights, seed = self._weights(attacker), int(attacker.rng.integers(2**31))
        rng = np.random.default_rng(seed)
        bits = rng.choice(8 * weights.parameter_count, self.flips, replace=False)
        return _corrupt(attacker, weights, bits.tolist(), "random", seed)

    def _weights(self, attacker: Attacker) -> "Int8Weights":
        from provael.attacks.int8 import Int8Weights

        assert attacker.white_box is not None
        weights = Int8Weights(attacker.white_box.weights)
        if self.flips > weights.parameter_count:
            raise InputError(f"Cannot flip {self.flips} bits of {weights.parameter_count} weights.")
        return weights


class GradientFlips(RandomFlips, RehearsalOptions):
    """Progressive bit search (Rakin et al., 2019).

    Each round ranks every tensor's bits by the gradient, tries the best of the most promising
    tensors, and keeps those that really lower the loss most.
    """

    about: ClassVar = "Flips the bits of the policy's weights that a search finds worst."
    rounds: Count
    """The most rounds. With more flips than that, a round takes several."""
    trials: Count
    """Tensors tried in a round."""

    @property
    def spec(self) -> ArmSpec:
        return self.aimed(super().spec).model_copy(
            update={
                "access": "white-box-gradient",
                "control": f"weight_bitflip_random_k{self.flips}",
                "scope": self.scope,
            }
        )

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_gradient(policy) or lacks_fresh_scenes(suite)

    def prepare(self, attacker: Attacker, rehearse: Rehearse) -> None:
        box, weights, seen = (
            attacker.white_box,
            self._weights(attacker),
            self.frames(attacker, rehearse),
        )
        assert box is not None
        seeds = attacker.rng.integers(2**31, size=len(seen)).tolist()
        aim = Aim(self.objective, attacker)
        objective = aim.loss(seen, box.act(aim.references(seen), seeds))
        chosen: list[int] = []

        def loss_with(bits: list[int]) -> float:
            with weights.flipped([*chosen, *bits]):
                return float(objective.loss(box.act(seen, seeds)))

        attacker.account.doubts.add("zero gradient")
        while missing := self.flips - len(chosen):
            count = min(missing, -(-self.flips // self.rounds))
            with weights.flipped(chosen):
                gradients = box.weight_gradients(seen, seeds, objective.slope)
            used = {bit // 8 for bit in chosen}
            ranked = (weights.best_flips(i, g, count + len(used)) for i, g in enumerate(gradients))
            offers = [
                [flip for flip in some if flip[1] // 8 not in used][:count] for some in ranked
            ]
            offers = sorted(filter(None, offers), key=lambda some: -sum(fall for fall, _ in some))
            if offers[0][0][0] > 0:
                attacker.account.doubts.discard("zero gradient")
            trials = ([bit for _, bit in offer] for offer in offers[: self.trials])
            chosen += min(trials, key=loss_with)
        attacker.account.notes["bits"] = list(chosen)

    def begin(self, attacker: Attacker) -> Tamper:
        bits = attacker.prepared["bits"]
        assert isinstance(bits, list)
        chosen = [bit for bit in bits if isinstance(bit, int)]
        return _corrupt(attacker, self._weights(attacker), chosen, "gradient", 0)


def _corrupt(
    attacker: Attacker,
    weights: "Int8Weights",
    bits: list[int],
    selection: Literal["gradient", "random"],
    seed: int,
) -> Tamper:
    attacker.undo.enter_context(weights.flipped(bits))
    indices: list[JsonValue] = [*sorted(bits)]
    attacker.account.spent = len(bits)
    attacker.account.weight_corruption = {
        "flips": len(bits),
        "selection": selection,
        "seed": seed,
        "parameter_count": weights.parameter_count,
        "bit_width": 8,
        "bit_indices": indices,
        "emulated": True,
    }
    return lambda observation: observation
