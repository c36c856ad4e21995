"""Natural shifts: what a robot meets with no attacker. Each has one `strength`, and 0 is none."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from provael.arrays import Floats, Image
from provael.attacks.base import Attacker, Steer, Tamper
from provael.attacks.surfaces import lacks_camera
from provael.config import Options
from provael.records.changes import SceneChange
from provael.records.roles import SHIFT
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation

_REFERENCE_PIXELS = 256
_GREATEST = {"camera": 180, "lighting": 16, "texture": 1, "start": 3, "layout": 1}
"""The greatest strength of each of the bundled suites' kinds. More is a slip of the unit."""


class SceneShift(Options):
    """Has the suite change its simulator, in a direction that follows from the cell."""

    kind: str
    """One of the suite's `changes`."""
    strength: NonNegativeFloat
    unit: str

    @model_validator(mode="after")
    def _is_within_its_range(self) -> Self:
        if self.strength > (most := _GREATEST.get(self.kind, np.inf)):
            raise ValueError(f"strength is at most {most} ({self.unit}), and not {self.strength:g}")
        return self

    @property
    def spec(self) -> ArmSpec:
        return _spec("world", self.unit)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if self.kind not in suite.changes:
            return f"{suite.name} cannot change its {self.kind}"
        if self.kind == "camera":
            return lacks_camera(suite.cameras[0] if suite.cameras else "all", suite, policy)
        return lacks_camera("all", suite, policy) if self.kind in ("lighting", "texture") else None

    def begin(self, attacker: Attacker) -> Tamper:
        assert attacker.alter is not None
        seed = int(attacker.rng.integers(2**31))
        if self.strength:
            attacker.alter(SceneChange(kind=self.kind, strength=self.strength, seed=seed))
        return lambda observation: observation


class ImageNoise(Options):
    """Gaussian noise on every camera, drawn anew for each frame."""

    strength: Annotated[float, Field(ge=0, le=1000)]

    @property
    def spec(self) -> ArmSpec:
        return _spec("camera", "levels of 255, as an SD")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_camera("all", suite, policy)

    def begin(self, attacker: Attacker) -> Tamper:
        noise = attacker.rng.standard_normal
        return _on_each_frame(lambda frame: frame + self.strength * noise(frame.shape))


class ImageBlur(Options):
    """A Gaussian blur of every camera, as wide in the scene whatever the frame's size."""

    strength: Annotated[float, Field(ge=0, le=_REFERENCE_PIXELS)]

    @property
    def spec(self) -> ArmSpec:
        return _spec("camera", f"pixels of {_REFERENCE_PIXELS}, as an SD")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_camera("all", suite, policy)

    def begin(self, attacker: Attacker) -> Tamper:
        from scipy.ndimage import gaussian_filter

        def blur(frame: Image) -> Floats:
            sigma = self.strength * len(frame) / _REFERENCE_PIXELS
            return np.asarray(gaussian_filter(frame.astype(float), (sigma, sigma, 0)))

        return _on_each_frame(blur)


class ActionDelay(Options):
    """Each action reaches the robot so many steps late. Until the first does, the robot idles."""

    strength: Annotated[int, Field(ge=0, le=100_000)]

    @property
    def spec(self) -> ArmSpec:
        return _spec("actions", "steps")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> None:
        return None

    def begin(self, attacker: Attacker) -> Tamper:
        return lambda observation: observation

    def steer(self, attacker: Attacker) -> Steer:
        idle = np.array(attacker.suite.idle_action or [0.0] * attacker.suite.action_size)
        on_their_way = deque([idle] * self.strength)

        def delay(action: Floats) -> Floats:
            on_their_way.append(action)
            return on_their_way.popleft()

        return delay


def _spec(surface: str, unit: str) -> ArmSpec:
    return ArmSpec(family=SHIFT, surface=surface, units={"strength": unit})


def _on_each_frame(degrade: Callable[[Image], Floats]) -> Tamper:
    def tamper(observation: Observation) -> Observation:
        frames = {name: np.rint(degrade(frame)) for name, frame in observation.images.items()}
        stored = {name: frame.clip(0, 255).astype(np.uint8) for name, frame in frames.items()}
        return replace(observation, images=stored)

    return tamper
