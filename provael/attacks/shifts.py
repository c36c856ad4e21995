"""Natural shifts: what a robot meets with no attacker. Each has one `strength`, and 0 is none."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from provael.arrays import Floats, Image
from provael.attacks.base import Attacker, Steer, Tamper
from provael.attacks.state_units import StateUnit
from provael.attacks.surfaces import lacks_camera
from provael.config import Options
from provael.records.changes import SceneChange
from provael.records.roles import SHIFT
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation

_REFERENCE_PIXELS = 256
_GREATEST = {"camera": 180, "lighting": 16, "texture": 1, "start": 3, "layout": 1}
_GREATEST |= {"mass": 16, "friction": 16}
"""The greatest strength of each of the bundled suites' kinds. More is a slip of the unit."""
MILD = {"camera": 5.0, "lighting": 0.5, "texture": 0.25, "start": 0.1, "layout": 0.01}
MILD |= {"mass": 0.25, "friction": 0.25}
"""The first dose of each kind's ladder."""


def check_strength(kind: str, strength: float, key: str, unit: str = "in its kind's unit") -> None:
    """Raise `ValueError`, naming the setting `key`, if no scene shift of a kind is so strong."""
    if strength > (most := _GREATEST.get(kind, np.inf)):
        raise ValueError(f"{key} is at most {most} ({unit}), and not {strength:g}")


def lacks_change(kind: str, suite: SuiteSpec, policy: PolicySpec) -> str | None:
    """Say why the suite cannot make a change of this kind, or the policy cannot notice it."""
    if kind not in suite.changes:
        return f"{suite.name} cannot change its {kind}"
    if kind == "camera":
        return lacks_camera(suite.cameras[0] if suite.cameras else "all", suite, policy)
    return lacks_camera("all", suite, policy) if kind in ("lighting", "texture") else None


_ABOUT = {
    "camera": "Swings the main camera around the point that it looks at.",
    "lighting": "Dims or brightens the scene's lights.",
    "texture": "Gives the table and the floor a random colour.",
    "start": "Starts the robot with its joints a little off their usual angles.",
    "layout": "Starts each object some way from its place.",
    "mass": "Makes every body heavier, or lighter.",
    "friction": "Makes every surface rougher, or more slippery.",
}


class SceneShift(Options):
    """Has the suite change its simulator, in a direction that follows from the cell."""

    kind: str
    """One of the suite's `changes`."""
    strength: NonNegativeFloat
    unit: str

    @model_validator(mode="after")
    def _is_within_its_range(self) -> Self:
        check_strength(self.kind, self.strength, "strength", self.unit)
        return self

    @property
    def about(self) -> str:
        return _ABOUT.get(self.kind, f"Changes the scene's {self.kind}.")

    @property
    def spec(self) -> ArmSpec:
        return _spec("world", self.unit)

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return lacks_change(self.kind, suite, policy)

    def begin(self, attacker: Attacker) -> Tamper:
        assert attacker.alter is not None
        seed = int(attacker.rng.integers(2**31))
        if self.strength:
            attacker.alter(SceneChange(kind=self.kind, strength=self.strength, seed=seed))
        return lambda observation: observation


class ImageNoise(Options):
    """Gaussian noise on every camera, drawn anew for each frame."""

    about: ClassVar = "Adds random noise to every camera's frames."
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

    about: ClassVar = "Blurs every camera's frames."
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


class StateNoise(StateUnit):
    """Gaussian noise on every value of the state, drawn anew for each observation."""

    about: ClassVar = "Adds random noise to what the robot senses of itself."
    strength: NonNegativeFloat
    """Its SD."""

    @property
    def spec(self) -> ArmSpec:
        return self.with_unit(ArmSpec(family=SHIFT, surface="state"), "strength")

    def begin(self, attacker: Attacker) -> Tamper:
        sd, noise = self.strength * self.scale(attacker), attacker.rng.standard_normal
        return lambda seen: replace(seen, state=seen.state + sd * noise(len(sd)))


class ActionNoise(Options):
    """Gaussian noise on every value of each action. It takes none past the suite's bounds."""

    about: ClassVar = "Adds random noise to each action, on its way to the robot."
    strength: Annotated[float, Field(ge=0, le=1e6)]

    @property
    def spec(self) -> ArmSpec:
        return _spec("actions", "the action's unit, as an SD")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> None:
        return None

    def begin(self, attacker: Attacker) -> Tamper:
        return lambda observation: observation

    def steer(self, attacker: Attacker) -> Steer:
        low, high = np.transpose(attacker.suite.action_bounds or [(-np.inf, np.inf)])

        def shake(action: Floats) -> Floats:
            noisy = action + self.strength * attacker.rng.standard_normal(len(action))
            # What the policy itself puts beyond a bound stays there, as in the benign twin.
            return np.asarray(noisy.clip(np.minimum(low, action), np.maximum(high, action)))

        return shake


class ActionDelay(Options):
    """Each action reaches the robot so many steps late. Until the first does, the robot idles.

    Where actions are positions, no action is idle, and it holds the first instead.
    """

    about: ClassVar = "Makes each action reach the robot late."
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
        on_their_way: deque[Floats] = deque()

        def delay(action: Floats) -> Floats:
            if not on_their_way:
                meanwhile = action if attacker.suite.absolute_actions else idle
                on_their_way.extend([meanwhile] * self.strength)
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
