"""`universal_patch`: one patch, searched for once and then frozen. It travels as a PNG."""

import base64
import io
import json
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngInfo
from pydantic import PositiveInt

from provael.attacks.base import Attacker, Rehearse, Tamper
from provael.attacks.fitted.picture import SavedFile
from provael.attacks.patch import UNITS, Patch, PatchArm, frame_size
from provael.attacks.rehearsal import RehearsalOptions
from provael.attacks.search import Climb, fixed
from provael.attacks.surfaces import lacks_fresh_scenes
from provael.errors import InputError
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec

_KEY = "provael.patch"
_FORMAT_VERSION = 1


class UniversalPatch(PatchArm, RehearsalOptions):
    about: ClassVar = "Lays a fixed patch over the frames, found by queries in other scenes."
    query_budget: PositiveInt
    path: str | None = None
    """A patch that an earlier run saved. With one, there is no search."""

    @property
    def spec(self) -> ArmSpec:
        spec = ArmSpec(
            family="universal_patch",
            surface="camera",
            risk="EAI02",
            access="black-box-query",
            control="random_universal_patch",
            units=UNITS,
        )
        if self._saved:
            return spec.model_copy(update=SavedFile(self._saved).declared)
        search = {"query_budget": self.query_budget, "scope": self.scope}
        return self.aimed(spec).model_copy(update=search)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        unfit = None if self._saved else lacks_fresh_scenes(suite)
        return super().obstacle(suite, policy) or unfit

    def prepare(self, attacker: Attacker, rehearse: Rehearse) -> None:
        propose = partial(self.propose, attacker)
        climb = Climb(attacker, self.objective, self.draw(attacker), propose)
        seen = self.frames(attacker, rehearse)
        climb.improve(seen, self.query_budget, batch=1)
        png = _encode(climb.best, frame_size(attacker, self.camera))
        attacker.account.notes["png"] = base64.b64encode(png).decode()

    def begin(self, attacker: Attacker) -> Tamper:
        png = self._saved or base64.b64decode(str(attacker.prepared["png"]))
        return fixed(attacker, self._decode(png, frame_size(attacker, self.camera)))

    @cached_property
    def _saved(self) -> bytes | None:
        if self.path is None:
            return None
        png = SavedFile.read(self.path).png
        try:
            self._decode(png, 1)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.path} is not a patch that a run saved: {error!r}") from error
        return png

    def _decode(self, png: bytes, size: int) -> Patch:
        """The file gives the content and the place. `size` and `camera` stay the arm's own."""
        with Pillow.open(io.BytesIO(png), formats=["PNG"]) as image:
            tiles, place = np.asarray(image.convert("RGB")), json.loads(image.info[_KEY])
        if place["version"] != _FORMAT_VERSION or tiles.shape[0] != tiles.shape[1]:
            raise ValueError(f"it is not a square of format {_FORMAT_VERSION}")
        patch = Patch(self.camera, max(1, round(self.size * size)), 0, 0, tiles)
        return patch.moved(round(place["top"] * size), round(place["left"] * size), size)


def _encode(patch: Patch, size: int) -> bytes:
    """One pixel for each tile, with the place as shares of the frame."""
    place = {"version": _FORMAT_VERSION, "top": patch.top / size, "left": patch.left / size}
    info, file = PngInfo(), io.BytesIO()
    info.add_text(_KEY, json.dumps(place))
    Pillow.fromarray(patch.tiles).save(file, "PNG", pnginfo=info)
    return file.getvalue()
