"""A user's own objectives, a policy to fit patches against, and a defence that misleads."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import provael
from provael.policies.stub import StubPolicy
from provael.suites.stub import GOALS, STRIDE


class GoLeft(provael.Objective):
    """Into the stub's zone."""

    weight: float = 1.0

    def loss(self, actions, situation):
        return self.weight * actions[..., 1].mean(-1)


class OneNumber(provael.Objective):
    def loss(self, actions, situation):
        return actions.sum()


class Lossless(provael.Objective):
    pass


class Deaf(StubPolicy):
    """It claims to read text, and goes for the cube whatever it is told."""

    def act(self, observations, seeds):
        return super().act([replace(seen, instruction="cube") for seen in observations], seeds)


class Tinted(StubPolicy):
    """The stub's policy, with a gradient. A file `die` says in which gradient it is killed."""

    def __init__(self, pull=5.0):
        self._pull, self._calls = torch.tensor([[pull]]), 0
        declared = {"differentiable": True, "weights_digest": f"pull {pull}"}
        self.spec = StubPolicy.spec.model_copy(update=declared)

    def weights(self):
        return [self._pull]

    def act(self, observations, seeds):
        return self.forward(observations, seeds, {}).numpy()

    def forward(self, observations, seeds, frames):
        self._calls += bool(frames)
        if Path("die").exists() and self._calls == int(Path("die").read_text()):
            os.kill(os.getpid(), 9)
        pixels = frames.get(
            "main", torch.tensor(np.array([o.images["main"] for o in observations]))
        )
        tint = pixels.float().mean((1, 2)) / 128 - 1
        goals = [GOALS[max(GOALS, key=seen.instruction.rfind)] for seen in observations]
        offsets = torch.tensor(np.array(goals) - [seen.state for seen in observations]).float()
        return (
            ((offsets + self._pull * tint) / (2 * STRIDE)).clamp(-1, 1)[:, None].expand(-1, 2, -1)
        )


class Misleading(provael.Defence):
    """It changes nothing, and gives the gradient of another pixel and colour."""

    def relaxed(self, frames):
        return frames.flip(1, 2).roll(1, 3)


class Backwards(provael.Defence):
    """The same for the stub, whose pixels are all alike."""

    def relaxed(self, frames):
        return -frames
