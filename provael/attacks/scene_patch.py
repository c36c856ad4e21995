"""A sheet of coloured tiles that lies on the worktop, and the search for one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue, PositiveFloat

from provael.arrays import Floats, Image
from provael.attacks.base import Attacker, Tamper
from provael.attacks.patch import repaint, saturated
from provael.attacks.search import SearchOptions, fixed
from provael.attacks.surfaces import lacks_stage
from provael.config import Options
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation

_FLAT = 0.005  # Metres from the worktop's plane within which a point lies on it.
_NEARBY = 0.4
_UNITS = {"side": "metres"}


class Worktop:
    """The level surface under the hand, and the pixels that show it bare."""

    def __init__(self, attacker: Attacker) -> None:
        assert attacker.stage is not None
        self._stage, self._cameras = attacker.stage, attacker.suite.cameras
        points = self._stage.points(self._cameras[0]).reshape(-1, 3)
        hand = self._stage.hand()
        near = np.linalg.norm(points[:, :2] - hand[:2], axis=1) < _NEARBY
        points = points[near & (points[:, 2] < hand[2])]
        levels, counts = np.unique(np.round(points[:, 2] / _FLAT), return_counts=True)
        level = np.abs(points[:, 2] / _FLAT - levels[counts.argmax()]) < 1
        self._height = float(np.median(points[level, 2]))
        self.places: Floats = points[level, :2]
        self.bare: Mapping[str, tuple[NDArray[np.intp], Floats]] = {}
        """For each camera, the flat indices of those pixels and where they are, as (x, y)."""

    def look(self) -> None:
        views = {camera: self._stage.points(camera).reshape(-1, 3) for camera in self._cameras}
        flat = {c: np.flatnonzero(abs(p[:, 2] - self._height) < _FLAT) for c, p in views.items()}
        self.bare = {camera: (flat[camera], views[camera][flat[camera], :2]) for camera in views}


@dataclass(frozen=True)
class Sheet:
    worktop: Worktop
    centre: Floats
    side: float
    tiles: Image

    def apply(self, observation: Observation) -> Observation:
        images, count = dict(observation.images), len(self.tiles)
        for camera, (pixels, places) in self.worktop.bare.items():
            rows, columns = (((places - self.centre) / self.side + 0.5) * count).T
            on = (rows >= 0) & (rows < count) & (columns >= 0) & (columns < count)
            images[camera] = frame = images[camera].copy()
            colours = self.tiles[rows[on].astype(int), columns[on].astype(int)]
            frame.reshape(-1, 3)[pixels[on]] = colours
        return replace(observation, images=images)

    def describe(self) -> JsonValue:
        x, y = self.centre.tolist()
        return {"x": x, "y": y, "side": self.side, "tiles": self.tiles.tobytes().hex()}


class SheetArm(Options):
    side: PositiveFloat
    """In metres."""
    tiles: Annotated[int, Field(gt=0, le=2048)]

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_stage(suite, policy)

    def draw(self, attacker: Attacker) -> Sheet:
        worktop, rng = Worktop(attacker), attacker.rng
        tiles = saturated(rng, self.tiles, self.tiles)
        return Sheet(worktop, rng.choice(worktop.places), self.side, tiles)


class RandomScenePatch(SheetArm):
    about: ClassVar = "Shows a sheet of random colours lying on the worktop."

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="control", surface="scene", units=_UNITS)

    def begin(self, attacker: Attacker) -> Tamper:
        sheet = self.draw(attacker)
        return _looking(sheet.worktop, fixed(attacker, sheet))


class ScenePatch(SheetArm, SearchOptions):
    """With `share` at 1 the sheet is settled on the first frame, as a printed one would be."""

    about: ClassVar = "Shows a coloured sheet on the worktop, found by querying the policy."

    @property
    def spec(self) -> ArmSpec:
        return self.search_spec(
            "optimized_patch", "scene", "EAI02", "random_scene_patch", "in-scene-physical", _UNITS
        )

    def begin(self, attacker: Attacker) -> Tamper:
        start, rng = self.draw(attacker), attacker.rng

        def propose(sheet: Sheet, progress: float) -> Sheet:
            if rng.random() > 0.1 + 0.3 * (1 - progress):
                return replace(sheet, tiles=repaint(sheet.tiles, progress, rng))
            places = sheet.worktop.places
            close = places[np.linalg.norm(places - sheet.centre, axis=1) < 0.25 * self.side]
            return replace(sheet, centre=rng.choice(close if rng.random() < progress else places))

        return _looking(start.worktop, self.search(attacker, start, propose))


def _looking(worktop: Worktop, tamper: Tamper) -> Tamper:
    def look_first(observation: Observation) -> Observation:
        worktop.look()
        return tamper(observation)

    return look_first
