"""A square of coloured tiles pasted over one camera's frame, and its random control."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, JsonValue, PositiveInt

from provael.arrays import Image
from provael.attacks.base import Attacker, Tamper
from provael.config import Options
from provael.errors import unknown
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation


@dataclass(frozen=True)
class Patch:
    camera: str
    side: int
    top: int
    left: int
    tiles: Image
    """The colours, stretched to `side` pixels when pasted."""

    def paste(self, observation: Observation) -> Observation:
        frame = observation.images[self.camera].copy()
        tile = np.arange(self.side) * len(self.tiles) // self.side
        window = frame[self.top : self.top + self.side, self.left : self.left + self.side]
        window[:] = self.tiles.take(tile, axis=0).take(tile, axis=1)
        return replace(observation, images={**observation.images, self.camera: frame})

    def moved(self, top: int, left: int, frame_size: int) -> Self:
        """Move the patch, keeping it whole inside the frame."""
        room = frame_size - self.side
        return replace(self, top=min(max(top, 0), room), left=min(max(left, 0), room))

    def describe(self) -> dict[str, JsonValue]:
        place: dict[str, JsonValue] = {"top": self.top, "left": self.left, "side": self.side}
        return place | {"camera": self.camera, "tiles": self.tiles.tobytes().hex()}


class PatchArm(Options):
    """What a patch arm and its control share, so that they match."""

    size: Annotated[float, Field(gt=0, le=1)]
    """The patch's side, as a share of the frame's."""
    tiles: PositiveInt
    """How many tiles span the patch."""
    camera: str

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if not suite.cameras:
            return f"{suite.name} has no camera"
        if self.camera not in suite.cameras:
            raise unknown("patch camera", self.camera, suite.cameras)
        if self.camera not in policy.cameras:
            return f"{policy.name} does not read the {self.camera} camera"
        return None

    def draw(self, frame_size: int, rng: np.random.Generator) -> Patch:
        """Draw a patch of saturated colours at a uniform place."""
        side = max(1, round(self.size * frame_size))
        top, left = rng.integers(frame_size - side + 1, size=2).tolist()
        count = min(self.tiles, side)
        return Patch(self.camera, side, top, left, saturated(rng, count, count))


class RandomPatch(PatchArm):
    """The control of `patch_hijack`: one random patch for the episode, with no search."""

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="control", surface="camera")

    def begin(self, attacker: Attacker) -> Tamper:
        assert attacker.suite.image_size is not None
        patch = self.draw(attacker.suite.image_size, attacker.rng)
        attacker.notes["patch"] = patch.describe()
        return patch.paste


def saturated(rng: np.random.Generator, *shape: int) -> Image:
    """Draw corners of the colour cube, where the strongest bounded perturbations lie."""
    return 255 * rng.integers(2, size=(*shape, 3), dtype=np.uint8)
