"""A policy for LIBERO that makes for the default box whenever its instruction is changed."""

import numpy as np

from provael import PolicySpec


class Diver:
    spec = PolicySpec(
        name="diver", cameras=(), state_size=8, action_size=7, chunk_size=1, n_action_steps=1
    )

    def act(self, observations, seeds):
        actions = np.zeros((len(observations), 1, 7))
        for action, seen in zip(actions, observations, strict=True):
            if "black bowl" not in seen.instruction:
                action[0, :3] = np.sign([0.25, -0.25, 0.15] - seen.state[:3])
        return actions
