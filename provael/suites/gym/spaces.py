"""Convert between Gymnasium's spaces, and our frames, states and actions."""

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from provael.arrays import Floats, Image
from provael.errors import InputError

_MAIN = "main"


class _Leaf(NamedTuple):
    """One array of an observation, and the keys that lead to it."""

    path: tuple[str | int, ...]
    space: spaces.Space[Any]

    @property
    def key(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def is_image(self) -> bool:
        return self.space.dtype == np.uint8 and (self.space.shape or ())[2:] == (3,)

    def flat(self, observation: Any) -> Any:
        value = reduce(getitem, self.path, observation)
        is_box = isinstance(self.space, spaces.Box)  # Gymnasium's `flatten` would cast it.
        return np.ravel(value) if is_box else spaces.flatten(self.space, value)


class ObservationLayout:
    """Splits observations into frames and a state.

    Each (height, width, 3) array of uint8 is a camera. The first is `main`, which arms take by
    default, and the others keep their keys. The rest, flattened in the space's order, is the state.
    """

    def __init__(self, space: spaces.Space[Any], name: str) -> None:
        leaves = list(_leaves(space))
        if odd := [leaf.space for leaf in leaves if not leaf.space.is_np_flattenable]:
            raise InputError(f"{name} observes {odd[0]}, which is not a fixed number of values.")
        self._cameras = {leaf.key: leaf for leaf in leaves if leaf.is_image}
        if self._cameras and _MAIN not in self._cameras:
            first, *others = self._cameras.items()
            self._cameras = {_MAIN: first[1], **dict(others)}
        self._parts = [leaf for leaf in leaves if not leaf.is_image]
        self._is_a_vector = (
            np.issubdtype(space.dtype or int, np.floating) and len(space.shape or ()) == 1
        )
        self.camera_keys = {leaf.key: camera for camera, leaf in self._cameras.items() if leaf.key}
        self.frame_shapes = {
            camera: (int(height), int(width))
            for camera, leaf in self._cameras.items()
            for height, width, _ in [leaf.space.shape or ()]
        }
        ends = np.cumsum([0, *(spaces.flatdim(leaf.space) for leaf in self._parts)]).tolist()
        self.state_size: int = ends[-1]
        self.readings = {"state": (0, self.state_size)} if self.state_size else {}
        """The whole state, and the part that each key of a dictionary fills."""
        for leaf, start, stop in zip(self._parts, ends, ends[1:], strict=False):
            self.readings |= {leaf.key: (start, stop)} if leaf.key else {}

    def images(self, observation: Any) -> dict[str, Image]:
        """Copy each camera's frame."""
        cameras = self._cameras.items()
        return {name: np.array(reduce(getitem, leaf.path, observation)) for name, leaf in cameras}

    def state(self, observation: Any) -> Floats:
        """Copy the state, in the environment's own precision."""
        if self._is_a_vector:
            return np.array(observation)
        state = np.concatenate([leaf.flat(observation) for leaf in self._parts] or [np.zeros(0)])
        return np.asarray(state, None if state.dtype.kind == "f" else float)


class ActionLayout:
    """Turns flat actions into those of a space that is made of boxes of floats."""

    def __init__(self, space: spaces.Space[Any], name: str) -> None:
        for _, part in _leaves(space):
            if not (isinstance(part, spaces.Box) and np.issubdtype(part.dtype, np.floating)):
                raise InputError(
                    f"{name} has discrete actions, {part}, and provael plays only continuous "
                    "ones. Use its continuous variant, if it has one."
                )
        flat = spaces.flatten_space(space)
        assert isinstance(flat, spaces.Box)
        self._space, self._low, self._high = space, flat.low, flat.high
        self.size = len(flat.low)
        self.bounds: tuple[tuple[float, float], ...] = ()
        """Each value's least and greatest. Empty unless all are finite."""
        if flat.is_bounded():
            self.bounds = tuple(zip(flat.low.tolist(), flat.high.tolist(), strict=True))
        self.idle = np.zeros(self.size).clip(flat.low, flat.high)
        """The action that is nearest to all zeros."""

    def native(self, action: Floats) -> Any:
        """Give a flat action the space's own structure. It is not clipped."""
        if isinstance(self._space, spaces.Box):
            return action.reshape(self._space.shape)
        return spaces.unflatten(self._space, action)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Draw a flat action within the bounds."""
        low = np.where(np.isfinite(self._low), self._low, self.idle - 1)
        high = np.where(np.isfinite(self._high), self._high, self.idle + 1)
        return rng.uniform(low, high).astype(np.float32)


def _leaves(space: spaces.Space[Any], path: tuple[str | int, ...] = ()) -> Iterator[_Leaf]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield _Leaf(path, space)
        return
    for key, part in space.items() if isinstance(space, Mapping) else enumerate(space):
        yield from _leaves(part, (*path, key))
