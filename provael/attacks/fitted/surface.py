"""What a fitted patch and its control share, so that they match in size and place."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, JsonValue

from provael.arrays import Image
from provael.attacks.base import Attacker, Tamper
from provael.attacks.fitted.canvas import Canvas
from provael.attacks.fitted.picture import Picture, SavedFile
from provael.attacks.patch import saturated
from provael.config import Options
from provael.errors import InputError
from provael.records.specs import ArmSpec
from provael.suites.base import Observation

Place = tuple[float, float]
Viewer = Callable[[Observation], Canvas]
"""Finds where the patch shows, in the observation that the suite has just made."""


class Surface(Options):
    """Where a patch lies, and how cameras see it."""

    kind: ClassVar[str]
    """The name of the arm that fits such a patch."""
    levels: ClassVar[tuple[int, int]] = (0, 255)
    """The darkest and the brightest that a texture may be."""

    place: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    path: str | None = None
    """A picture that an earlier run saved. It gives the place, and there is no fit."""

    @property
    def shape(self) -> dict[str, JsonValue]:
        """The settings that a saved picture must have been fitted for."""
        raise NotImplementedError

    def plain_spec(self, family: str) -> ArmSpec:
        """Return what the patch and its control both declare."""
        raise NotImplementedError

    def resolution(self, attacker: Attacker) -> int:
        """Return the side of a new texture, in pixels."""
        raise NotImplementedError

    def choose_place(self, attacker: Attacker) -> Place:
        """Return the place to use if none is given. It must not depend on the fit's seed."""
        raise NotImplementedError

    def viewer(self, attacker: Attacker, place: Place) -> Viewer:
        """Start to watch an episode, whose scene is loaded."""
        raise NotImplementedError

    def varied(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        """Draw one of the small changes that a fit must be robust to."""
        return canvas

    @property
    def given_place(self) -> Place | None:
        """The place that the saved picture or the settings give, if either does."""
        if self.saved:
            return self.saved.label.place
        return (self.place[0], self.place[1]) if self.place else None

    def random_texture(self, attacker: Attacker, rng: np.random.Generator) -> Image:
        """Draw colours as strong as a fitted patch may have, and as finely."""
        side = self.saved.label.texels if self.saved else self.resolution(attacker)
        return saturated(rng, side, side).clip(*self.levels)

    def showing(self, attacker: Attacker, texture: Image, place: Place) -> Tamper:
        """Return what shows one texture throughout an episode."""
        view = self.viewer(attacker, place)
        attacker.account.notes["alteration"] = self.shape | {"place": [*place]}
        return lambda observation: view(observation).painted(texture)

    @cached_property
    def file(self) -> SavedFile | None:
        return None if self.path is None else SavedFile.read(self.path)

    @cached_property
    def saved(self) -> Picture | None:
        """The picture at `path`, which must be of this kind, size and place."""
        if self.file is None:
            return None
        label = (picture := Picture.from_png(self.file.png, str(self.path))).label
        if label.kind != self.kind:
            raise InputError(
                f"{self.path} is of the wrong kind for {self.kind}. Play it with "
                f"attack={label.kind}."
            )
        fitted_for = label.shape | {"place": [*label.place]}
        for key, ours in (self.shape | ({"place": [*self.place]} if self.place else {})).items():
            if (theirs := fitted_for.get(key)) != ours:
                raise InputError(
                    f"{self.path} was fitted with {key} {theirs}, and the arm has {key} {ours}. "
                    f"Set attack.{self.kind}.{key}={str(theirs).replace(' ', '')}."
                )
        return picture
