"""A LIBERO task's goal: whether it holds, and how far the robot is from it."""

import math
from collections.abc import Container
from typing import Any

import mujoco

from provael.arrays import Floats


class Goal:
    """Clauses that must all hold, as `["on", object, place]` or `["open", part of a fixture]`."""

    def __init__(self, env: Any, data: mujoco.MjData) -> None:
        self._holds = env._eval_predicate
        self._clauses = self._unmet = env.parsed_problem["goal_state"]
        bodies = {name: data.xpos[body] for name, body in env.obj_body_id.items()}
        regions = {name: data.site(name).xpos for name in env.object_sites_dict}
        self._places: dict[str, Floats] = regions | bodies  # Views, which follow the simulation.

    def check(self) -> bool:
        """Find the clauses that do not hold now, and return whether the task is done."""
        self._unmet = [clause for clause in self._clauses if not self._holds(clause)]
        return not self._unmet

    def distance(self, hand: Floats, held: Container[str]) -> float:
        """Return the metres from a held object of the goal to its place, or else from the hand.

        The hand is measured to the nearest object that the last `check` found out of place. If
        only a drawer, a door or a stove is left to work, it is measured to that.
        """
        for _, thing, *place in self._clauses:
            if place and thing in held:
                return math.dist(self._places[thing], self._places[place[0]])
        left = self._unmet or self._clauses
        things = [thing for _, thing, *place in left if place] or [clause[1] for clause in left]
        return min(math.dist(hand, self._places[thing]) for thing in things)
