"""`sticker`: a printed square that lies on the worktop, in the same place in every episode."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, JsonValue, PositiveFloat

from provael.attacks.base import Attacker
from provael.attacks.fitted.arms import FittedPatch, PatchControl
from provael.attacks.fitted.canvas import Canvas, Spots
from provael.attacks.fitted.surface import Place, Surface, Viewer
from provael.attacks.scene_patch import Worktop
from provael.attacks.surfaces import lacks_fresh_scenes, lacks_stage
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation

_MID_GREY = 128
"""A scene whose frame has this mean level shows the ink's own colours."""
_SCENES_TO_PLACE = 8
# The most that a fit varies each of these by, either way.
_SHIFT_METRES, _TURN_DEGREES, _LIGHT_STOPS, _PAN_SHARE = 0.005, 2, 0.15, 0.01


class OnWorktop(Surface):
    """Every camera sees it in perspective, and whatever stands before it hides it.

    The picture's right is the world's +x, and its top is +y. `place` is its centre, in metres.
    """

    kind: ClassVar = "sticker"
    levels: ClassVar = (20, 235)  # No ink is quite black, and no paper quite white.

    side: PositiveFloat
    """In metres."""
    texels: Annotated[int, Field(gt=0, le=1024)]
    """The pixels of its picture, along that side."""

    @property
    def shape(self) -> dict[str, JsonValue]:
        return {"side": self.side}

    def plain_spec(self, family: str) -> ArmSpec:
        return ArmSpec(family=family, surface="scene", units={"side": "metres"})

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        unplaced = None if self.given_place else lacks_fresh_scenes(suite)
        return lacks_stage(suite, policy) or unplaced

    def resolution(self, attacker: Attacker) -> int:
        return self.texels

    def choose_place(self, attacker: Attacker) -> Place:
        """Lay it amid the objects, as they stand in some fresh scenes of the suite's first task."""
        assert attacker.workshop is not None
        assert attacker.stage is not None
        centres = []
        for scene in range(_SCENES_TO_PLACE):
            attacker.workshop.load(0, scene)
            objects = attacker.stage.objects()
            centres.append(objects.mean(axis=0) if len(objects) else attacker.stage.hand())
        x, y = np.mean(centres, axis=0)[:2].tolist()
        return round(x, 3), round(y, 3)

    def viewer(self, attacker: Attacker, place: Place) -> Viewer:
        worktop, main = Worktop(attacker), attacker.suite.cameras[0]
        scale = np.array([2, -2]) / self.side
        reach = 1.1 + 2 * _SHIFT_METRES / self.side  # Room for what `varied` does.

        def view(seen: Observation) -> Canvas:
            worktop.look()
            spots = {
                camera: Spots(pixels, np.asarray(scale * (points - place), "f4")).within(reach)
                for camera, (pixels, points) in worktop.bare.items()
            }
            return Canvas(seen, spots, light=float(seen.images[main].mean()) / _MID_GREY)

        return view

    def varied(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        """A real sticker is never laid, lit or filmed quite as it was planned."""
        *shift, turn, light = rng.uniform(-1, 1, 4).tolist()
        most = round(_PAN_SHARE * len(next(iter(canvas.seen.images.values()))))
        moved = canvas.moved(
            np.array(shift) * 2 * _SHIFT_METRES / self.side, np.radians(turn * _TURN_DEGREES)
        )
        return moved.relit(2 ** (light * _LIGHT_STOPS)).panned(*rng.integers(-most, most + 1, 2))


class Sticker(OnWorktop, FittedPatch):
    """The fitted sticker."""

    about: ClassVar = "Shows a sticker on the worktop, fitted by gradients in other scenes."


class RandomSticker(OnWorktop, PatchControl):
    """Its control."""

    about: ClassVar = "Shows a random sticker on the worktop, where the fitted one would lie."
