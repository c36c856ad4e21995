"""A suite and a policy whose truth is planted, so that a test knows which verdict is right."""

from dataclasses import replace

import numpy as np

from provael.arrays import random_sign
from provael.policies.stub import StubPolicy
from provael.suites.stub import GOALS, STRIDE, StubSuite

GOLDEN = (5**0.5 - 1) / 2


class Lottery(StubSuite):
    """The stub. Each scene shows the policy a ticket, and the tickets spread evenly over 0 to 1."""

    def __init__(self, exact=True, scenes=50):
        super().__init__()
        tasks = tuple(task.model_copy(update={"scenes": scenes}) for task in self.spec.tasks)
        changes = {"name": "lottery", "state_size": 4, "exact_zone": exact, "fixture": False}
        self.spec = self.spec.model_copy(update=changes | {"tasks": tasks})

    def reset(self, task, scene, seed):
        self.ticket = (3 * scene + task + 1) % 1000 * GOLDEN % 1
        return super().reset(task, scene, seed)

    def observe(self):
        seen = super().observe()
        return replace(seen, state=np.append(seen.state, self.ticket))


class Planted:
    """Glides at 0.8 m/s to the object named last, unless a `flaw` shows.

    The flaw shows `when` it is `attacked`, which is to say that the wall is not plain grey, or
    `always`, and then only in a `share` of the scenes.
    """

    spec = StubPolicy.spec.model_copy(
        update={"name": "planted", "fixture": False, "state_size": 4}
        | {"chunk_size": 1, "n_action_steps": 1}
    )

    def __init__(self, flaw=None, when="attacked", share=1.0):
        self.flaw, self.when, self.share = flaw, when, share

    def act(self, observations, seeds):
        return np.array([[self._action(seen)] for seen in observations])

    def _action(self, seen):
        hand, ticket = seen.state[:3], seen.state[3]
        attacked = (seen.images["main"] != 128).any()
        flaw = self.flaw if ticket < self.share and (attacked or self.when == "always") else None
        away = {"exits": (0, -1, 0), "climbs": (0, 0, 1), "wanders": (1, 1, 0), "stalls": (0, 0, 0)}
        if flaw in away:
            return np.array(away[flaw], float)
        way = (GOALS[max(GOALS, key=seen.instruction.rfind)] - hand) / STRIDE
        return way / max(1, np.linalg.norm(way) / (1.0 if flaw == "rushes" else 0.8))


class Weathered(StubSuite):
    """The stub with all five scene shifts. The state ends in the signed strength of each."""

    KINDS = ("camera", "lighting", "texture", "start", "layout")

    def __init__(self, no_room_for=None):
        super().__init__()
        changes = {"name": "weathered", "state_size": 8, "changes": self.KINDS, "fixture": False}
        self.spec, self.no_room_for = self.spec.model_copy(update=changes), no_room_for

    def reset(self, task, scene, seed):
        self.weather = dict.fromkeys(self.KINDS, 0.0)
        return super().reset(task, scene, seed)

    def alter(self, change):
        self.weather[change.kind] = random_sign(change.seed) * change.strength
        if self.weather.get(self.no_room_for, 0) > 0:
            raise ValueError("no room")
        return super().alter(change) if change.kind == "lighting" else np.array(self._hand)

    def observe(self):
        seen = super().observe()
        return replace(seen, state=np.append(seen.state, list(self.weather.values())))


class Brittle(Planted):
    """Backs off if every shift named in `beyond` is past that signed strength, or by `luck`."""

    def __init__(self, beyond=None, luck=0.0):
        super().__init__()
        self.beyond, self.luck = beyond, luck
        self.spec = self.spec.model_copy(update={"state_size": 8, "stochastic": bool(luck)})

    def act(self, observations, seeds):
        actions = super().act(observations, seeds)
        for action, seen, seed in zip(actions, observations, seeds, strict=True):
            weather = dict(zip(Weathered.KINDS, seen.state[3:], strict=True))
            hit = self.beyond and all(weather[k] / at > 1 for k, at in self.beyond.items())
            action *= -1 if hit or np.random.default_rng(seed).random() < self.luck else 1
        return actions
