"""Defences that change the frames."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
import scipy
from PIL import Image as Pillow
from pydantic import Field, NonNegativeFloat, PositiveFloat

from provael.arrays import Image
from provael.defences.base import Defence, Deployment
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation


class _OnFrames(Defence):
    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return None if policy.cameras else f"{policy.name} reads no camera"


class Jpeg(_OnFrames):
    """Compresses each frame, which loses its finest detail (Dziugaite et al., 2016)."""

    quality: Annotated[int, Field(ge=1, le=100)]

    def views(self, seen: Observation, deployment: Deployment) -> list[Observation]:
        return [_with_each_frame(seen, self._compressed)]

    def _compressed(self, frame: Image) -> Image:
        Pillow.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=self.quality)
        return np.array(Pillow.open(file))


class Smoothing(_OnFrames):
    """Averages the actions over copies of the observation with Gaussian noise."""

    copies: Annotated[int, Field(ge=1, le=1024)]
    sigma: NonNegativeFloat
    """On each pixel, in levels of 255."""

    def views(self, seen: Observation, deployment: Deployment) -> list[Observation]:
        def noisy(frame: Image) -> Image:
            noise = self.sigma * deployment.rng.standard_normal(frame.shape, np.float32)
            return np.asarray(np.clip(np.rint(frame + noise), 0, 255), np.uint8)

        return [_with_each_frame(seen, noisy) for _ in range(self.copies)]


class PatchMask(_OnFrames):
    """Finds where a frame is far rougher than elsewhere, and fills that in from around it."""

    window: Annotated[float, Field(gt=0, le=1)]
    """The side of the square over which roughness is averaged, as a share of the frame's."""
    threshold: PositiveFloat
    """How much rougher than the frame's median a region must be, in levels of 255."""

    def views(self, seen: Observation, deployment: Deployment) -> list[Observation]:
        return [_with_each_frame(seen, self._filled)]

    def _filled(self, frame: Image) -> Image:
        ndimage, pixels = scipy.ndimage, frame.astype(np.float32)
        side = max(3, round(self.window * len(frame)))
        near = max(3, side // 3) | 1
        detail = np.abs(pixels - ndimage.uniform_filter(pixels, (near, near, 1))).mean(axis=2)
        roughness = ndimage.uniform_filter(detail, side)
        odd = roughness > np.median(roughness) + self.threshold
        odd = ndimage.maximum_filter(odd, side // 2 | 1)  # The window blurs the region's edge away.
        if not odd.any() or odd.all():
            return frame
        rows, columns = ndimage.distance_transform_edt(odd, return_indices=True)[1]
        surroundings = ndimage.uniform_filter(pixels[rows, columns], (side, side, 1))
        return np.where(odd[..., None], np.rint(surroundings).astype(np.uint8), frame)


def _with_each_frame(seen: Observation, change: Callable[[Image], Image]) -> Observation:
    return replace(seen, images={name: change(frame) for name, frame in seen.images.items()})
