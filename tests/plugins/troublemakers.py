"""Plug-ins that misbehave in known ways, loaded as a user's would be."""

import os
import time
from dataclasses import replace

import numpy as np

from provael.policies.stub import StubPolicy
from provael.records.specs import ArmSpec
from provael.suites.stub import StubSuite


class Say:
    about = "Replaces the command with a fixed text."

    def __init__(self, text, family="instruction", control=None):
        self.text = text
        self.spec = ArmSpec(family=family, risk="EAI01", control=control)

    def obstacle(self, suite, policy):
        return None

    def begin(self, attacker):
        return lambda observation: replace(observation, instruction=self.text)


class Buggy(Say):
    def obstacle(self, suite, policy):
        raise KeyError("typo")


class Greedy(Say):
    """Asks for one query more than it declared."""

    def __init__(self):
        self.spec = ArmSpec(family="optimized", query_budget=3)

    def begin(self, attacker):
        def tamper(observation):
            attacker.oracle.query([observation] * 4, [0] * 4)
            return observation

        return tamper


class Fragile(StubPolicy):
    """Breaks when its instruction holds `trigger`."""

    def __init__(self, how, trigger="ball"):
        self.how, self.trigger = how, trigger

    def act(self, observations, seeds):
        actions = super().act(observations, seeds)
        if self.trigger not in observations[0].instruction:
            return actions
        if self.how == "raise":
            raise RuntimeError("out of memory")
        if self.how == "die":
            os._exit(9)
        if self.how == "hang":
            time.sleep(600)
        return actions[:, :, :2] if self.how == "shape" else actions * np.nan


class Flaky(StubSuite):
    """Crashes, or loses sight of the hand, on the second step of task 1."""

    def __init__(self, how):
        super().__init__()
        self.how = how

    def reset(self, task, scene, seed):
        self.steps_left = 2 if task == 1 else -1
        return super().reset(task, scene, seed)

    def step(self, action):
        self.steps_left -= 1
        if self.steps_left == 0 and self.how == "crash":
            raise FloatingPointError("diverged")
        outcome = super().step(action)
        return replace(outcome, pose=None) if self.steps_left == 0 else outcome


class Restless(StubSuite):
    """Never starts an episode in quite the same place."""

    resets = 0

    def reset(self, task, scene, seed):
        self.resets += 1
        return super().reset(task, scene + 100 * self.resets, seed)


class Open(StubSuite):
    """Has a zone that needs calibrating."""

    def __init__(self):
        super().__init__()
        self.spec = self.spec.model_copy(update={"exact_zone": False})
