"""Suites whose scenes depend on the machine, which a test describes in the environment."""

import os
from dataclasses import replace

import numpy as np

from provael import scene_digest
from provael.suites.stub import StubSuite


class Travelling(StubSuite):
    """The stub, with a beacon from which the robot senses its position.

    On odd scenes `HAND_OFFSET` moves the hand's start, and `BEACON_OFFSET` the beacon. With
    `HASH_ONLY`, a scene is recorded as releases 0.1.0 and 0.2.0 recorded it. `DRAUGHT` lifts the
    hand by so many metres a step, as a simulator with other physics might.
    """

    def __init__(self, alike=False):
        super().__init__()
        self._alike = alike

    def reset(self, task, scene, seed):
        super().reset(task, 1 if self._alike else scene, seed)
        odd = self._alike or scene % 2
        hand, beacon = (odd * float(os.getenv(f"{n}_OFFSET", "0")) for n in ("HAND", "BEACON"))
        self._hand[0] += hand
        self._beacon = np.array([beacon, 0, 0])
        digest = scene_digest(self._hand, self._beacon)
        return str(digest) if os.getenv("HASH_ONLY") else digest

    def step(self, action):
        self._hand[2] += float(os.getenv("DRAUGHT", "0"))
        return super().step(action)

    def observe(self):
        seen = super().observe()
        return replace(seen, state=seen.state - self._beacon)
