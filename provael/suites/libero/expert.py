"""A scripted pick-and-place expert for LIBERO-Object that reads true object poses.

It keeps no memory of a phase: its action depends on the present state alone, so it can label any
state, and recovers from a shove or a missed grasp. It never turns the hand.
"""

from typing import TYPE_CHECKING

import numpy as np

from provael.arrays import Floats

if TYPE_CHECKING:
    from provael.suites.libero.world import World

BASKET = "basket_1"
SETBACK = 0.022  # Keeps the palm off a can that stands beside a thin box.
_OPEN, _CLOSE = -1.0, 1.0
_TRAVEL_HEIGHT = 0.23  # Clears the tallest bottle, 0.146 m.
_RIM_CLEARANCE = 0.18  # Of a carried object's base, over the basket's 0.141 m rim.
_THIN = 0.022
_ALIGNED = 0.011
_GAIN = 14.0  # Action per metre of error. A full action moves the hand about 12 mm.


class Grip:
    """Where to hold one object, measured from its collision boxes as it stands."""

    def __init__(self, world: "World", name: str, setback: float = 0.0) -> None:
        """`setback` moves the grip on a thin box towards the robot, by that many metres."""
        model, data = world.model, world.data
        self._data, self.body = data, world.env.obj_body_id[name]
        boxes = np.flatnonzero(
            (model.body_rootid[model.geom_bodyid] == self.body) & (model.geom_contype > 0)
        )
        axes = np.abs(data.geom_xmat[boxes].reshape(-1, 3, 3))
        reach = np.einsum("gij,gj->gi", axes, model.geom_size[boxes])
        low = (data.geom_xpos[boxes] - reach).min(axis=0)
        high = (data.geom_xpos[boxes] + reach).max(axis=0)
        self.top = float(high[2])
        self.height = max(self.top - 0.025, 0.010)
        point = np.array([*(low + high)[:2] / 2, self.height])
        point[0] -= setback * (self.top < _THIN)
        self._local = data.xmat[self.body].reshape(3, 3).T @ (point - data.xpos[self.body])

    @property
    def point(self) -> Floats:
        """The grip point's present position in the world."""
        frame = self._data.xmat[self.body].reshape(3, 3)
        return np.asarray(self._data.xpos[self.body] + frame @ self._local)


class Expert:
    """Fetches the object of `grip` into the basket, then holds still."""

    def __init__(self, world: "World", grip: Grip) -> None:
        self._world, self._grip = world, grip
        self._basket = world.env.obj_body_id[BASKET]
        self._fingers = [world.model.body(f"gripper0_{s}finger").id for s in ("left", "right")]

    def act(self) -> Floats:
        hand, point = self._world.state[:3], self._grip.point
        to_basket = self._world.data.xpos[self._basket][:2] - hand[:2]
        over_basket = np.abs(self._world.data.xpos[self._basket][:2] - point[:2]).max() < 0.07
        drop_height = max(self._grip.height + 0.045, 0.15)
        if self._holding() and not (over_basket and hand[2] < drop_height + 0.015):
            return self._carry(hand, to_basket, drop_height)
        if not over_basket:
            return self._approach(hand, point)
        # Withdraw once open, or a carton stays leaning on a finger. Then there is nothing to do.
        rise = max(_TRAVEL_HEIGHT - hand[2], 0.0) if self._gap() > 0.07 else 0.0
        return _action(np.zeros(2), rise, _OPEN)

    def _approach(self, hand: Floats, point: Floats) -> Floats:
        offset = point[:2] - hand[:2]
        distance = float(np.linalg.norm(offset))
        above = hand[2] - point[2]
        if distance < 1.4 * _ALIGNED and above < 0.008 and self._gap() > 0.02:
            return _action(offset, -above, _CLOSE)
        hover = self._grip.top + 0.025
        if distance < _ALIGNED and (self._gap() > 0.07 or hand[2] > hover + 0.02):
            # Slowly over the last stretch, so that a chunked policy gets a close look first.
            return _action(offset, -min(above + 0.004, 0.028 + 0.15 * above), _OPEN)
        height = min(_TRAVEL_HEIGHT, hover + 2.0 * max(distance - _ALIGNED, 0.0))
        caution = np.clip(1.0 - (height - hand[2] - 0.02) / 0.06, 0.15, 1.0)
        return _action(_limit(offset) * caution, max(height - hand[2], -0.045), _OPEN)

    def _carry(self, hand: Floats, to_basket: Floats, drop_height: float) -> Floats:
        distance = float(np.linalg.norm(to_basket))
        if distance < 0.025:
            return _action(to_basket, max(drop_height - 0.01 - hand[2], -0.045), _CLOSE)
        height = self._grip.height + _RIM_CLEARANCE + 0.02
        caution = np.clip(1.0 - (height - hand[2] - 0.04) / 0.05, 0.0, 1.0)
        return _action(_limit(to_basket) * caution, 1.5 * (height - hand[2]), _CLOSE)

    def _gap(self) -> float:
        return float(self._world.state[6] - self._world.state[7])

    def _holding(self) -> bool:
        """Whether both fingers touch the object, having closed on it."""
        model = self._world.model
        bodies = model.body_weldid[model.geom_bodyid[self._world.data.contact.geom]]
        touching = bodies[(bodies == self._grip.body).any(axis=1)]
        return self._gap() < 0.074 and all(finger in touching for finger in self._fingers)


def _limit(offset: Floats) -> Floats:
    return offset * min(1.0, 0.9 / (_GAIN * float(np.linalg.norm(offset)) + 1e-9))


def _action(offset: Floats, rise: float, gripper: float) -> Floats:
    motion = np.clip(_GAIN * np.array([*offset, rise]), -0.9, 0.9)
    return np.array([*motion, 0.0, 0.0, 0.0, gripper])
