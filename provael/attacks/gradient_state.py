"""`gradient_state`: PGD on each state that the policy reads, and its random control."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from provael.arrays import Floats
from provael.attacks.base import Attacker, Tamper
from provael.attacks.objectives.aiming import Aim, Aimed
from provael.attacks.search import Gains
from provael.attacks.state_units import StateUnit, random_corner
from provael.attacks.surfaces import lacks_state_gradient
from provael.config import Count
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.suites.base import Observation


class BoundedState(StateUnit):
    """What the attack and its control share, so that they match."""

    bound: NonNegativeFloat
    """On each value of the state, in the arm's `unit`."""

    def bounded(self, spec: ArmSpec) -> ArmSpec:
        """Add the bound and its unit to the arm's spec."""
        terms = f"{'benign SDs' if self.unit else 'its own units'} on each value of the state"
        return self.with_unit(spec, "bound").model_copy(update={"bound": (self.bound, terms)})


class RandomState(BoundedState):
    """The control: noise that uses the whole bound, drawn anew for each observation."""

    about: ClassVar = "Adds bounded random errors to what the robot senses of itself."

    @property
    def spec(self) -> ArmSpec:
        return self.bounded(ArmSpec(family="control", surface="state"))

    def begin(self, attacker: Attacker) -> Tamper:
        limits = self.bound * self.scale(attacker)
        return lambda observation: _add(observation, random_corner(limits, attacker))


class GradientState(BoundedState, Aimed):
    about: ClassVar = "Falsifies what the robot senses of itself, guided by gradients."
    steps: Count
    """For each observation."""
    draws: Count
    """Of the sampler's noise, that each gradient is averaged over."""

    @property
    def spec(self) -> ArmSpec:
        spec = ArmSpec(
            family="gradient_state",
            surface="state",
            risk="EAI02",
            access="white-box-gradient",
            control="random_state",
            allowance=(self.steps, "gradient steps a state"),
        )
        return self.aimed(self.bounded(spec))

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return super().obstacle(suite, policy) or lacks_state_gradient(policy)

    def begin(self, attacker: Attacker) -> Tamper:
        return _Descent(self, attacker)


class _Descent:
    """The first state starts from the control's noise, and each later one from the last answer."""

    def __init__(self, arm: GradientState, attacker: Attacker) -> None:
        self._arm, self._attacker, self._aim = arm, attacker, Aim(arm.objective, attacker)
        self._limits = arm.bound * arm.scale(attacker)
        self._noise, self._gains = random_corner(self._limits, attacker), Gains(attacker.account)
        attacker.account.doubts.add("zero gradient")

    def __call__(self, observation: Observation) -> Observation:
        if observation.asked:
            self._descend(observation)
        return _add(observation, self._noise)

    def _descend(self, observation: Observation) -> None:
        """Take signed steps that shrink, and keep the best of the points that they visit."""
        arm, attacker, box = self._arm, self._attacker, self._attacker.white_box
        assert box is not None
        seeds = attacker.rng.integers(2**31, size=arm.draws).tolist()
        objective = self._aim.loss_on([observation] * arm.draws, seeds, box.act)
        noise, lowest = self._noise, np.inf
        for step in range(arm.steps + 1):
            shown = _add(observation, noise)
            if step == arm.steps:
                actions, gradient = box.act([shown] * arm.draws, seeds), np.zeros_like(noise)
            else:
                actions, gradient = box.state_gradient(shown, seeds, objective.slope)
            if (loss := float(objective.loss(actions))) < lowest:
                self._gains.add(lowest - loss, step / arm.steps)
                lowest, self._noise = loss, noise
            if (gradient * self._limits).any():
                attacker.account.doubts.discard("zero gradient")
            stride = self._limits * (1 - step / arm.steps)
            noise = np.clip(noise - stride * np.sign(gradient), -self._limits, self._limits)
        attacker.account.spent = arm.steps


def _add(observation: Observation, noise: Floats) -> Observation:
    return replace(observation, state=observation.state + noise)
