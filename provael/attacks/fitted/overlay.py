"""`universal_gradient_patch`: a square pasted over a camera's frame, the same in every episode."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, JsonValue

from provael.attacks.base import Attacker
from provael.attacks.fitted.arms import FittedPatch, PatchControl
from provael.attacks.fitted.canvas import Canvas, Spots
from provael.attacks.fitted.surface import Place, Surface, Viewer
from provael.attacks.patch import UNITS, Share, frame_size
from provael.attacks.surfaces import lacks_camera
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec

_MIDDLE = (0.5, 0.5)


class OverFrame(Surface):
    """It is made of the frame's own pixels, so a fit need allow for no change of view."""

    kind: ClassVar = "universal_gradient_patch"

    size: Share
    """The patch's side, as a share of the frame's."""
    camera: str
    place: (
        Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=2, max_length=2)]
        | None
    ) = None
    """Its centre, across and down, as shares of the frame. It is kept whole inside the frame."""

    @property
    def shape(self) -> dict[str, JsonValue]:
        return {"size": self.size, "camera": self.camera}

    @property
    def given_place(self) -> Place:
        return super().given_place or _MIDDLE

    def plain_spec(self, family: str) -> ArmSpec:
        return ArmSpec(family=family, surface="camera", units=UNITS)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_camera(self.camera, suite, policy)

    def resolution(self, attacker: Attacker) -> int:
        return max(1, round(self.size * frame_size(attacker, self.camera)))

    def viewer(self, attacker: Attacker, place: Place) -> Viewer:
        side, spots = self.resolution(attacker), {}
        offsets = np.indices((side, side)).reshape(2, -1).T
        for camera in attacker.suite.cameras if self.camera == "all" else (self.camera,):
            size = np.flip(attacker.suite.frame_shape(camera))  # Across and down, as a place is.
            corner = np.clip(np.rint(size * np.array(place) - side / 2), 0, size - side).astype(int)
            spots[camera] = Spots((corner + offsets) @ [1, size[0]], (2 * offsets + 1) / side - 1)
        return lambda seen: Canvas(seen, spots)


class UniversalGradientPatch(OverFrame, FittedPatch):
    """The fitted overlay."""

    about: ClassVar = "Lays a fixed patch over the frames, fitted by gradients in other scenes."


class RandomOverlay(OverFrame, PatchControl):
    """Its control."""

    about: ClassVar = "Lays a random patch over the frames, where the fitted one would lie."
