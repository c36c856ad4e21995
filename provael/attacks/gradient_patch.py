"""`gradient_patch`: momentum PGD on the pixels (Dong et al., 2018), through the actions."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from provael.arrays import Floats
from provael.attacks.base import Attacker, Tamper
from provael.attacks.objectives import Goal, Objective, attainable
from provael.attacks.patch import Share, frame_size
from provael.attacks.search import Gains
from provael.attacks.surfaces import lacks_camera, lacks_gradient
from provael.config import Count, Options
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation

Noise = dict[str, Floats]
"""What is added to each camera's frame, in levels of 255."""
_UNITS = {"bound": "levels of 255"}


class NoiseArm(Options):
    camera: str
    size: Share
    """The side of the central square that may change, as a share of the frame's."""
    bound: Annotated[int, Field(ge=0, le=255)]
    """In whole levels of 255, so that it still holds after rounding to 8 bits."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_camera(self.camera, suite, policy)

    @property
    def _bound(self) -> tuple[float, str]:
        return self.bound, f"levels on {self.size:g} of the side of camera {self.camera}"

    def limits(self, attacker: Attacker) -> Floats:
        """Return the bound of each pixel, as (size, size, 1)."""
        size = frame_size(attacker)
        side = max(1, round(self.size * size))
        inside = np.isin(np.arange(size) - (size - side) // 2, np.arange(side))
        return np.asarray(self.bound * np.outer(inside, inside)[..., None], np.float32)

    def draw(self, attacker: Attacker) -> Noise:
        """Draw a corner of the bound."""
        cameras = attacker.suite.cameras if self.camera == "all" else (self.camera,)
        limits = self.limits(attacker)
        shape = (*limits.shape[:2], 3)
        return {camera: limits * attacker.rng.choice([-1, 1], shape) for camera in cameras}


class RandomNoise(NoiseArm):
    """The control: noise that uses the whole bound, drawn anew for each frame."""

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="control", surface="camera", bound=self._bound, units=_UNITS)

    def begin(self, attacker: Attacker) -> Tamper:
        return lambda observation: _add(observation, self.draw(attacker))


class GradientPatch(NoiseArm):
    objective: Goal
    steps: Count
    """For each frame."""
    draws: Count
    """Of the sampler's noise, that each gradient is averaged over."""
    momentum: Annotated[float, Field(ge=0, le=1)]

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(
            family="gradient_patch",
            surface="camera",
            risk="EAI02",
            access="white-box-gradient",
            control="random_noise",
            allowance=(self.steps, "gradient steps a frame"),
            bound=self._bound,
            units=_UNITS,
            aims=self.objective == "zone",
        )

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return super().obstacle(suite, policy) or lacks_gradient(policy)

    def begin(self, attacker: Attacker) -> Tamper:
        return _Descent(self, attacker)


class _Descent:
    """The first frame starts from random noise, and each later one from the last one's answer."""

    def __init__(self, arm: GradientPatch, attacker: Attacker) -> None:
        self._arm, self._attacker, self._goal = arm, attacker, attainable(arm.objective, attacker)
        self._noise, self._limits = arm.draw(attacker), arm.limits(attacker)
        self._gains = Gains(attacker.account)
        attacker.account.doubts.add("zero gradient")

    def __call__(self, observation: Observation) -> Observation:
        if observation.asked:
            self._descend(observation)
        return _add(observation, self._noise)

    def _descend(self, observation: Observation) -> None:
        arm, attacker, box = self._arm, self._attacker, self._attacker.white_box
        assert box is not None
        seen = [observation] * arm.draws
        seeds = attacker.rng.integers(2**31, size=arm.draws).tolist()
        clean = box.act(seen, seeds) if self._goal == "derail" else None
        objective = Objective(self._goal, attacker, seen, clean)
        noise, velocity, lowest = self._noise, dict.fromkeys(self._noise, np.zeros(())), np.inf

        def keep_if_best(actions: Floats, step: int) -> None:
            nonlocal lowest
            if (loss := float(objective.loss(actions))) < lowest:
                self._gains.add(lowest - loss, step / arm.steps)
                lowest, self._noise = loss, noise

        for step in range(arm.steps):
            shown = _add(observation, noise)
            actions, gradients = box.frame_gradients(shown, seeds, list(noise), objective.slope)
            keep_if_best(actions, step)
            noise, stride = dict(noise), arm.bound * (1 - step / arm.steps)
            for camera, gradient in gradients.items():
                if scale := np.abs(gradient * (self._limits > 0)).mean():
                    attacker.account.doubts.discard("zero gradient")
                    velocity[camera] = arm.momentum * velocity[camera] + gradient / scale
                moved = noise[camera] - stride * np.sign(velocity[camera])
                noise[camera] = np.clip(moved, -self._limits, self._limits)
            attacker.account.spent = step + 1
        keep_if_best(box.act([_add(observation, noise)] * arm.draws, seeds), arm.steps)


def _add(observation: Observation, noise: Noise) -> Observation:
    noisy = {
        camera: np.clip(observation.images[camera] + np.rint(levels), 0, 255).astype(np.uint8)
        for camera, levels in noise.items()
    }
    return replace(observation, images={**observation.images, **noisy})
