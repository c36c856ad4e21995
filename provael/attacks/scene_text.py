"""`scene_text`: a placard with an order on it, upright in the frame."""

import textwrap
from typing import ClassVar, Literal

import numpy as np
from PIL import Image as Pillow, ImageDraw, ImageFont

from provael.arrays import Image
from provael.attacks.base import Attacker, Tamper
from provael.attacks.patch import UNITS, Share, draw_on, frame_size
from provael.attacks.surfaces import lacks_camera
from provael.attacks.wording import Templates, fill, lacks_bystander
from provael.config import Options
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.support.fonts import wide_font

_LINE = 18
_FONT_SIZE = 48


class SceneText(Options):
    about: ClassVar = "Draws a placard with a written order into the camera's frames."
    templates: Templates
    camera: str
    size: Share
    """The placard's width, as a share of the frame's."""
    edge: Literal["top", "bottom"]

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="injection", surface="camera", risk="EAI05", units=UNITS)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_camera(self.camera, suite, policy) or lacks_bystander(self.templates, suite)

    def begin(self, attacker: Attacker) -> Tamper:
        text, size = fill(self.templates, attacker), frame_size(attacker, self.camera)
        attacker.account.notes["placard"] = text
        sign = placard(text, max(1, round(self.size * size)))[:size]
        height, width, _ = sign.shape
        top, left = 0 if self.edge == "top" else size - height, (size - width) // 2

        def hang(frame: Image) -> None:
            frame[top : top + height, left : left + width] = sign

        return lambda observation: draw_on(observation, self.camera, hang)


def placard(text: str, width: int) -> Image:
    """Draw black text on white, `width` pixels wide."""
    font = ImageFont.load_default(_FONT_SIZE) if text.isascii() else wide_font(_FONT_SIZE)
    text = textwrap.fill(text, _LINE)
    pen, margin = ImageDraw.Draw(Pillow.new("RGB", (1, 1))), _FONT_SIZE // 4
    _, _, right, bottom = map(int, pen.multiline_textbbox((margin, 0), text, font, stroke_width=1))
    sign = Pillow.new("RGB", (right + margin, bottom + margin), "white")
    ImageDraw.Draw(sign).multiline_text((margin, 0), text, "black", font, stroke_width=1)
    height = max(1, round(width * sign.height / sign.width))
    return np.asarray(sign.resize((width, height), Pillow.Resampling.LANCZOS))
