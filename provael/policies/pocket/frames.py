"""Bring a camera frame to the network's size, the same way in training and in a run."""

import numpy as np
from PIL import Image as Pillow

from provael.arrays import Image


def shrink(frame: Image, size: int) -> Image:
    """Resize to `size` pixels square by averaging over areas."""
    if frame.shape[:2] == (size, size):
        return frame
    return np.asarray(Pillow.fromarray(frame).resize((size, size), Pillow.Resampling.BOX))
