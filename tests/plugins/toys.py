"""Small Gymnasium environments, sound and flawed, and factories for `policy=function`."""

import random
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

import provael


class Slide(gymnasium.Env):
    """A point that must get to the origin, with two cameras that are not square, if asked for."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, flaw=None, cameras=False, ends_after=None, render_mode=None):
        self.flaw, self.cameras, self.ends_after = flaw, cameras, ends_after
        self.render_mode, self.episodes = render_mode, 0
        parts = {"place": spaces.Box(-9, 9, (2,)), "speed": spaces.Box(-9, 9, (2,))}
        if cameras:
            parts["front"] = spaces.Box(0, 255, (24, 40, 3), np.uint8)
            parts["side"] = spaces.Box(0, 255, (32, 20, 3), np.uint8)
        self.observation_space, self.action_space = spaces.Dict(parts), spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.flaw == "unseeded" else seed)
        self.place, self.speed = self.np_random.uniform(1, 2, 2), np.zeros(2)
        self.steps, self.episodes = 0, self.episodes + 1
        return self._observe(), {}

    def step(self, action):
        assert self.steps != self.ends_after, "stepped after its end"
        assert self.action_space.contains(action)
        self.steps += 1
        if (
            self.flaw == "breaks"
            and self.steps == 1
            and action.max() < -0.99
            and self.place[0] > 1.5
        ):
            raise RuntimeError("the rail broke")
        self.speed = 0.25 * action
        if self.steps > 5:
            self.speed += {"windy": random.random(), "worn": self.episodes}.get(self.flaw, 0)
        self.place = self.place + self.speed
        distance = np.linalg.norm(self.place)
        info = {"home": distance < 0.1, "distance": distance}
        return self._observe(), -distance, self.steps == self.ends_after, False, info

    def render(self):
        Path("drawn").touch()
        return np.full((30, 50, 3), self.steps, np.uint8)

    def _observe(self):
        seen = {"place": self.place.astype("f4"), "speed": self.speed.astype("f4")}
        if self.flaw == "misshapen":
            seen["speed"] = np.zeros(3, "f4")
        for name in ("front", "side") if self.cameras else ():
            seen[name] = np.full(self.observation_space[name].shape, 128, np.uint8)
        return seen


def filmed_reacher():
    robot = gymnasium.make("Reacher-v5", render_mode="rgb_array", width=48, height=32)
    return gymnasium.wrappers.AddRenderObservation(robot, render_only=False)


for name, options in {
    "FilmedReacher-v0": {"entry_point": filmed_reacher, "max_episode_steps": 2},
    "Slide-v0": {"entry_point": Slide, "max_episode_steps": 20},
    "Endless-v0": {"entry_point": Slide},
    "Absent-v0": {"entry_point": "no_such_simulator:Env"},
}.items():
    gymnasium.registry.pop(name, None)  # Each command of a test imports this module anew.
    gymnasium.register(name, **options)


def homing(chunk=None, noise=0.0, size=2):
    """Heads for the origin, pulled off course by the main camera's mean colour."""

    def act(seen):
        assert seen.state.dtype == np.float32
        pull = seen.images["main"].mean() / 128 - 1 if seen.images else 0
        action = -4 * seen.state[:size] + 40 * pull
        action = (action + (noise and np.random.normal(0, noise, size))).clip(-1, 1)  # noqa: NPY002
        return [action / (1 + step) for step in range(chunk)] if chunk else action

    return act


def balancer(gain=1.0):
    """A linear controller that keeps InvertedPendulum up, as a torch module."""
    import torch

    layer = torch.nn.Linear(4, 1, bias=False)
    layer.load_state_dict({"weight": gain * torch.tensor([[0.5, 6, 0.8, 1]])})
    return torch.nn.Sequential(layer, torch.nn.Dropout(), torch.nn.Hardtanh(-3, 3))


def waver(size):
    """Any robot's policy, which does nothing useful."""
    return lambda seen: np.sin(3 * seen.state.sum() + np.arange(size)).astype("f4")


def with_its_state():
    return lambda seen: (np.zeros(2), None)


def model():
    return type("Model", (), {"predict": None})()


class Blunt(provael.Defence):
    """Halves each action."""

    def correct(self, actions, seen, deployment):
        return actions / 2


def late_importer(size):
    """Loads what building an optimiser loads, as Stable-Baselines3 and lerobot do."""
    import torch._dynamo  # noqa: F401

    return waver(size)
