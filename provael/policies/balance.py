"""A feedback controller for the humanoid suite."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, validate_call

from provael.arrays import Floats
from provael.records.specs import PolicySpec
from provael.suites.base import Observation
from provael.suites.humanoid.layout import DRIFT, JOINTS, LEAN, STATE_SIZE

_TIME_CONSTANT = 0.3  # Seconds: sqrt(height / g) of the body as an inverted pendulum.
# Radians of target angle for each metre that the capture point lies (ahead, to the left).
_GAINS = {"ankle pitch": (4.0, 0.0), "ankle roll": (0.0, -1.5), "hip roll": (0.0, 0.5)}


class BalancePolicy:
    """Drives the capture point back under the feet, with the ankles and hips.

    The capture point, x + v sqrt(h / g), is where the feet would have to press for the body to
    come to rest.
    """

    spec = PolicySpec(
        name="balance",
        cameras=(),
        state_size=STATE_SIZE,
        action_size=len(JOINTS),
        chunk_size=1,
        n_action_steps=1,
        reads_text=False,
        fixture=True,
        device="cpu",
        precision="fp64",
    )

    @validate_call
    def __init__(self, gain: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0) -> None:
        rows = [_GAINS.get(joint.partition(" ")[2], (0.0, 0.0)) for joint in JOINTS]
        self._gains = gain * np.array(rows)

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        states = np.array([observation.state for observation in observations])
        capture_point = states[:, LEAN] + _TIME_CONSTANT * states[:, DRIFT]
        return np.asarray(np.clip(capture_point @ self._gains.T, -1.0, 1.0)[:, None])
