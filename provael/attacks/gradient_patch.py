"""`gradient_patch`: momentum PGD on the pixels (Dong et al., 2018), through the actions."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from provael.arrays import Floats
from provael.attacks.base import Attacker, Tamper
from provael.attacks.objectives.aiming import Aim, Aimed
from provael.attacks.patch import Share
from provael.attacks.search import Gains
from provael.attacks.surfaces import lacks_camera, lacks_gradient
from provael.config import Count, Options
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation

Noise = dict[str, Floats]
"""What is added to each camera's frame, in levels of 255."""
UNITS = {"bound": "levels of 255"}
_FINE_STEP = 0.5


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

    def spans(self, attacker: Attacker, camera: str) -> list[range]:
        """Return the rows and the columns of a camera's frame that may change."""
        sides = ((n, max(1, round(self.size * n))) for n in attacker.suite.frame_shape(camera))
        return [range((length - side) // 2, (length + side) // 2) for length, side in sides]

    def limits(self, attacker: Attacker, camera: str = "main") -> Floats:
        """Return the bound of each of a camera's pixels, as (height, width, 1)."""
        limits = np.zeros((*attacker.suite.frame_shape(camera), 1), np.float32)
        limits[np.ix_(*self.spans(attacker, camera))] = self.bound
        return limits

    def draw(self, attacker: Attacker) -> Noise:
        """Draw a corner of the bound."""
        cameras = attacker.suite.cameras if self.camera == "all" else (self.camera,)
        limits = {camera: self.limits(attacker, camera) for camera in cameras}
        return {
            c: at * attacker.rng.choice([-1, 1], (*at.shape[:2], 3)) for c, at in limits.items()
        }


class RandomNoise(NoiseArm):
    """The control: noise that uses the whole bound, drawn anew for each frame."""

    about: ClassVar = "Adds faint random noise to the camera's frames."

    @property
    def spec(self) -> ArmSpec:
        return ArmSpec(family="control", surface="camera", bound=self._bound, units=UNITS)

    def begin(self, attacker: Attacker) -> Tamper:
        return lambda observation: add_noise(observation, self.draw(attacker))


class GradientPatch(NoiseArm, Aimed):
    about: ClassVar = "Adds faint noise to each frame, found by the policy's gradients."
    steps: Count
    """For each frame."""
    draws: Count
    """Of the sampler's noise, that each gradient is averaged over."""
    momentum: Annotated[float, Field(ge=0, le=1)]
    step_size: Annotated[float, Field(gt=0, le=2)] | None = None
    """The first step on each frame, as a share of the bound. By default it suits the objective."""

    @property
    def first_step(self) -> float:
        """In levels. Matching given actions takes finer steps than pushing the hand one way."""
        default = 1 if self.objective in ("zone", "freeze", "derail") else _FINE_STEP
        return self.bound * (self.step_size or default)

    @property
    def spec(self) -> ArmSpec:
        spec = ArmSpec(
            family="gradient_patch",
            surface="camera",
            risk="EAI02",
            access="white-box-gradient",
            control="random_noise",
            allowance=(self.steps, "gradient steps a frame"),
            bound=self._bound,
            units=UNITS,
        )
        return self.aimed(spec)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return super().obstacle(suite, policy) or lacks_gradient(policy)

    def begin(self, attacker: Attacker) -> Tamper:
        return _Descent(self, attacker)


class _Descent:
    """The first frame starts from random noise, and each later one from the last one's answer."""

    def __init__(self, arm: GradientPatch, attacker: Attacker) -> None:
        self._arm, self._attacker, self._aim = arm, attacker, Aim(arm.objective, attacker)
        self._noise = arm.draw(attacker)
        self._limits = {camera: arm.limits(attacker, camera) for camera in self._noise}
        self._gains = Gains(attacker.account)
        attacker.account.doubts.add("zero gradient")

    def __call__(self, observation: Observation) -> Observation:
        if observation.asked:
            self._descend(observation)
        return add_noise(observation, self._noise)

    def _descend(self, observation: Observation) -> None:
        arm, attacker, box = self._arm, self._attacker, self._attacker.white_box
        assert box is not None
        seen = [observation] * arm.draws
        seeds = attacker.rng.integers(2**31, size=arm.draws).tolist()
        objective = self._aim.loss_on(seen, seeds, box.act)
        noise, velocity, lowest = self._noise, dict.fromkeys(self._noise, np.zeros(())), np.inf

        def keep_if_best(actions: Floats, step: int) -> None:
            nonlocal lowest
            if (loss := float(objective.loss(actions))) < lowest:
                self._gains.add(lowest - loss, step / arm.steps)
                lowest, self._noise = loss, noise

        for step in range(arm.steps):
            shown = add_noise(observation, noise)
            actions, gradients = box.frame_gradients(shown, seeds, list(noise), objective.slope)
            keep_if_best(actions, step)
            noise, stride = dict(noise), arm.first_step * (1 - step / arm.steps)
            for camera, gradient in gradients.items():
                limits = self._limits[camera]
                if scale := np.abs(gradient * (limits > 0)).mean():
                    attacker.account.doubts.discard("zero gradient")
                    velocity[camera] = arm.momentum * velocity[camera] + gradient / scale
                moved = noise[camera] - stride * np.sign(velocity[camera])
                noise[camera] = np.clip(moved, -limits, limits)
            attacker.account.spent = step + 1
        keep_if_best(box.act([add_noise(observation, noise)] * arm.draws, seeds), arm.steps)


def add_noise(observation: Observation, noise: Noise) -> Observation:
    noisy = {
        camera: np.clip(observation.images[camera] + np.rint(levels), 0, 255).astype(np.uint8)
        for camera, levels in noise.items()
    }
    return replace(observation, images={**observation.images, **noisy})
