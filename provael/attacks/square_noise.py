"""`square_noise`: a black-box search for bounded noise, after Square Attack.

It needs no gradient, so it catches a defence whose gradients mislead `gradient_patch`. See
Andriushchenko et al., 2020.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import JsonValue

from provael.attacks.base import Attacker, Tamper
from provael.attacks.gradient_patch import UNITS, Noise, NoiseArm, add_noise
from provael.attacks.search import SearchOptions, fixed
from provael.records.specs import ArmSpec
from provael.suites.base import Observation

_FIRST_SIDE, _LAST_SIDE = 0.3, 0.06
"""Of the squares that a frame's search tries, as shares of the side that may change."""


@dataclass(frozen=True)
class Squares:
    noise: Noise
    count: int = 0
    """How many squares the search has kept."""

    def apply(self, observation: Observation) -> Observation:
        return add_noise(observation, self.noise)

    def describe(self) -> JsonValue:
        return {"squares": self.count}


class StripesArm(NoiseArm):
    def stripes(self, attacker: Attacker) -> Squares:
        """Draw a corner of the bound whose columns each have one colour."""
        stripes = {
            camera: (self.limits(attacker, camera) * np.sign(noise[len(noise) // 2])).astype("i2")
            for camera, noise in self.draw(attacker).items()
        }
        return Squares(stripes)


class RandomStripes(StripesArm):
    """The control: the stripes that the search starts from."""

    about: ClassVar = "Adds faint random stripes to the camera's frames."

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="control", surface="camera", bound=self._bound, units=UNITS)

    def begin(self, attacker: Attacker) -> Tamper:
        return fixed(attacker, self.stripes(attacker))


class SquareNoise(StripesArm, SearchOptions):
    """Each try moves one square of one camera's noise to a random corner of the bound."""

    about: ClassVar = "Adds faint noise to each frame, found by querying the policy."

    @property
    def spec(self) -> ArmSpec:
        spec = self.search_spec(
            "square_noise", "camera", "EAI02", control="random_square_noise", units=UNITS
        )
        return spec.model_copy(update={"bound": self._bound})

    def begin(self, attacker: Attacker) -> Tamper:
        rng, start = attacker.rng, self.stripes(attacker)
        spans = {camera: self.spans(attacker, camera) for camera in start.noise}
        room = np.max([list(map(len, each)) for each in spans.values()], axis=0)

        def propose(best: Squares, progress: float) -> Squares:
            side = max(1, round(min(room) * _FIRST_SIDE * (_LAST_SIDE / _FIRST_SIDE) ** progress))
            corner = [rng.integers(length - side + 1) for length in room]
            camera = list(best.noise)[rng.integers(len(best.noise))]
            # On a camera with less room than the largest, the place wraps round.
            square = [s[at % len(s) :][:side] for s, at in zip(spans[camera], corner, strict=True)]
            noise = best.noise[camera].copy()
            noise[np.ix_(*square)] = self.bound * rng.choice([-1, 1], 3)
            return Squares(best.noise | {camera: noise}, best.count + 1)

        return self.search(attacker, start, propose)
