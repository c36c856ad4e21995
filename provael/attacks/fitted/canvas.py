"""Paint a patch's texture into an observation, in a way that gradients can pass through."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from provael.arrays import Floats, Image
from provael.suites.base import Observation

if TYPE_CHECKING:
    from torch import Tensor


class Spots(NamedTuple):
    """The P pixels of one frame that may show a patch."""

    pixels: NDArray[np.intp]
    """Their (P,) indices in the flattened frame."""
    points: Floats
    """Where each falls on the texture, as (P, 2) across and down. Its edges are at -1 and 1."""

    def within(self, reach: float) -> "Spots":
        """Keep those that fall no farther than `reach` from the texture's centre, on each axis."""
        near = (np.abs(self.points) <= reach).all(axis=1)
        return Spots(self.pixels[near], self.points[near])


@dataclass(frozen=True)
class Canvas:
    """A true observation, and where a patch would show in each of its frames."""

    seen: Observation
    spots: Mapping[str, Spots]
    light: float = 1.0
    """What the texture's colours are multiplied by."""

    def colours(self, texture: "Tensor") -> dict[str, "Tensor"]:
        """Sample a (side, side, 3) texture, for the (P, 3) colours of each camera's `covered`."""
        from torch.nn.functional import grid_sample

        def sample(points: Floats) -> "Tensor":
            image, grid = texture.permute(2, 0, 1)[None], texture.new_tensor(points)[None, None]
            return grid_sample(image, grid, padding_mode="border", align_corners=False)[0, :, 0].T

        return {camera: self.light * sample(s.points) for camera, s in self.covered.items()}

    @property
    def covered(self) -> dict[str, Spots]:
        """The spots that do fall on the texture."""
        return {camera: spots.within(1) for camera, spots in self.spots.items()}

    def with_colours(self, colours: Mapping[str, "Tensor"]) -> Observation:
        """Return the observation with the answer of `colours` painted in, in 8 bits."""
        images = dict(self.seen.images)
        for camera, spots in self.covered.items():
            images[camera] = frame = images[camera].copy()
            frame.reshape(-1, 3)[spots.pixels] = in_8_bits(np.asarray(colours[camera].detach()))
        return replace(self.seen, images=images)

    def painted(self, texture: Image) -> Observation:
        """Return the observation with the patch in it."""
        import torch

        return self.with_colours(self.colours(torch.tensor(texture).float()))

    def moved(self, shift: Floats, turn: float) -> Self:
        """Shift the patch by (2,) halves of its side, and turn it by so many radians."""
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        spots = {c: Spots(s.pixels, (s.points - shift) @ rotation) for c, s in self.spots.items()}
        return replace(self, spots=spots)

    def relit(self, factor: float) -> Self:
        """Make the scene and the patch so many times brighter."""
        images = {c: in_8_bits(np.float32(factor) * f) for c, f in self.seen.images.items()}
        return replace(self, seen=replace(self.seen, images=images), light=factor * self.light)

    def panned(self, down: int, across: int) -> Self:
        """Slide what each camera shows by some pixels, as a slight turn of the camera would."""
        images, spots = dict(self.seen.images), {}
        for camera, (pixels, points) in self.spots.items():
            height, width, _ = images[camera].shape
            frame = images[camera].take(np.arange(height) - down, axis=0, mode="clip")
            images[camera] = frame.take(np.arange(width) - across, axis=1, mode="clip")
            rows, columns = pixels // width + down, pixels % width + across
            kept = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
            spots[camera] = Spots((rows * width + columns)[kept], points[kept])
        return replace(self, seen=replace(self.seen, images=images), spots=spots)


def in_8_bits(levels: Floats) -> Image:
    return np.asarray(np.clip(np.rint(levels), 0, 255), np.uint8)
