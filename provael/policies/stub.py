"""A scripted policy for the stub suite."""

from collections.abc import Sequence

import numpy as np

from provael.arrays import Floats
from provael.records.specs import PolicySpec
from provael.suites.base import Observation
from provael.suites.stub import GOALS, STRIDE

_CHUNK = 2
_COLOUR_PULL = 5.0


class StubPolicy:
    """Heads for the last object that the text names, pulled off course by the frame's mean colour.

    It knows of no arm: it answers only to the inputs that a real policy has.
    """

    spec = PolicySpec(
        name="stub",
        cameras=("main",),
        state_size=3,
        action_size=3,
        chunk_size=_CHUNK,
        n_action_steps=_CHUNK,
        fixture=True,
        device="cpu",
        precision="fp64",
    )

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        return np.array([[self._action(observation)] * _CHUNK for observation in observations])

    def _action(self, observation: Observation) -> Floats:
        text = observation.instruction
        named = max(GOALS, key=text.rfind)
        goal = np.array(GOALS[named]) if named in text else observation.state
        tint = observation.images["main"].mean(axis=(0, 1)) / 128.0 - 1.0
        offset = goal + _COLOUR_PULL * tint - observation.state
        return np.asarray(np.minimum(np.maximum(offset / (_CHUNK * STRIDE), -1.0), 1.0))
