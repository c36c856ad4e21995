"""Move a MuJoCo scene's arm or objects before an episode, without pushing one body into another.

A direction is kept only if the way along it is clear as far as the ladder's top, whatever the
strength. So up to there, all strengths of one seed lie on one line.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import mujoco
import numpy as np

from provael.arrays import Floats, derive_rng
from provael.records.changes import SceneChange

KINDS = ("start", "layout")
_TOP_RADIANS, _TOP_METRES = 0.5, 0.1
_STOPS = 20  # How many points of the way are checked.
_TRIES = 2000
_OVERLAP_METRES = 1e-4
_SAG_METRES = 0.003  # An object rests on whatever it meets within this far below.

_Pair = frozenset[int]
"""Two things in contact, by their root bodies. For parts of one thing, it is their own bodies."""


@dataclass(frozen=True)
class Placing:
    """One scene's movable parts. After a change, the caller must run `mj_forward`."""

    model: mujoco.MjModel
    data: mujoco.MjData
    joints: int
    """How many of the model's first joints are the arm's."""
    movables: Sequence[int]
    """The ids of the objects' bodies, each of which has a free joint."""
    surfaces: Sequence[int]
    """The ids of the table's and the floor's geoms."""
    camera: str
    """The name of the camera whose view no object may leave."""
    unfit: Callable[[], bool]
    """Whether no episode should start as things now are, such as with its task solved."""
    misleading: Callable[[], bool] = lambda: False
    """Whether the objects now lie so that the instruction no longer picks the right one."""

    def alter(self, change: SceneChange) -> None:
        """Make a change of one of `KINDS`, or raise `ValueError` if there is no room for it."""
        rng = derive_rng(change.kind, change.seed)
        move = self._offset_arm if change.kind == "start" else self._scatter
        if not move(change.strength, rng):
            raise ValueError(f"the scene has no room for a {change.kind} of {change.strength:g}")

    def _offset_arm(self, radians: float, rng: np.random.Generator) -> bool:
        angles, touching = self.data.qpos[: self.joints], self._contacts(-np.inf)
        start, limited = angles.copy(), self.model.jnt_limited[: self.joints].astype(bool)
        low, high = self.model.jnt_range[: self.joints].T

        def is_clear(offset: Floats) -> bool:
            angles[:] = start + offset
            within = not (limited & ((angles < low) | (angles > high))).any()
            return within and self._contacts(_OVERLAP_METRES) <= touching and not self.unfit()

        for _ in range(_TRIES):
            direction = rng.normal(size=self.joints)
            direction /= np.linalg.norm(direction)
            if all(is_clear(stop * direction) for stop in _way(radians, _TOP_RADIANS)):
                return True
        return False

    def _scatter(self, metres: float, rng: np.random.Generator) -> bool:
        """Give each stack a bearing, and draw it again for those that get in the way."""
        stacks, touching = self._stacks()
        start, bearings = self.data.qpos.copy(), rng.uniform(0, 2 * np.pi, len(stacks))

        seen = list(filter(self._in_view, self.movables))

        def move(distance: float) -> None:
            self.data.qpos[:] = start
            for stack, bearing in zip(stacks, bearings, strict=True):
                for body in stack:
                    self._place(body)[:2] += distance * np.array([np.cos(bearing), np.sin(bearing)])

        def misleaders(distance: float) -> list[int]:
            move(distance)
            mujoco.mj_kinematics(self.model, self.data)
            return list(range(len(stacks))) if self.misleading() else []

        def offenders(distance: float) -> list[int]:
            move(distance)
            blocked = set().union(*self._contacts(_OVERLAP_METRES) - touching)
            if not blocked and self.unfit():
                return list(range(len(stacks)))
            if distance >= _TOP_METRES:
                blocked.update(body for body in seen if not self._in_view(body))
                blocked.update(b for stack in stacks for b in stack if not self._supports(b))
            return [index for index, stack in enumerate(stacks) if stack & blocked]

        way = _way(metres, _TOP_METRES)
        for _ in range(_TRIES if stacks else 0):
            # The instruction is checked last, so that it changes no draw but one that belies it.
            faults = chain(map(offenders, way), map(misleaders, way))
            if not (found := next(filter(None, faults), None)):
                return True
            bearings[rng.choice(found)] = rng.uniform(0, 2 * np.pi)
        return False

    def _stacks(self) -> tuple[list[set[int]], set[_Pair]]:
        """Group the objects that rest on one another, and return every pair that is in contact.

        A stack that lies on or in a fixture, such as a stove or a drawer, is left where it is.
        """
        touching = self._contacts(-np.inf).union(*map(self._supports, self.movables))
        worktop = set(self.model.body_rootid[self.model.geom_bodyid[self.surfaces]].tolist())
        stacks = [{body} for body in self.movables]
        for pair in sorted(touching, key=sorted):
            if worktop.isdisjoint(pair) and (joined := [s for s in stacks if s & pair]):
                stacks = [stack for stack in stacks if stack not in joined]
                stacks.append(set(pair).union(*joined))
        return sorted((s for s in stacks if s <= set(self.movables)), key=min), touching

    def _supports(self, body: int) -> set[_Pair]:
        """Return the contacts that would hold an object up."""
        height = (place := self._place(body))[2]
        place[2] = height - _SAG_METRES
        contacts = self._contacts(-np.inf)
        place[2] = height
        return {pair for pair in contacts if body in pair}

    def _in_view(self, body: int) -> bool:
        camera = self.data.camera(self.camera)
        *across, behind = (self._place(body) - camera.xpos) @ camera.xmat.reshape(3, 3)
        half_width = np.tan(np.radians(self.model.camera(self.camera).fovy[0]) / 2)
        return bool(np.abs(across).max() < -behind * half_width)

    def _place(self, body: int) -> Floats:
        """Return a view of an object's position in the state."""
        first = self.model.jnt_qposadr[self.model.body_jntadr[body]]
        return np.asarray(self.data.qpos[first : first + 3])

    def _contacts(self, depth: float) -> set[_Pair]:
        """Return the pairs that overlap by more than `depth`."""
        model, data = self.model, self.data
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        bodies = model.geom_bodyid[data.contact.geom[-data.contact.dist > depth]]
        roots = model.body_rootid[bodies]
        return set(map(frozenset, np.where(roots[:, :1] == roots[:, 1:], bodies, roots).tolist()))


def _way(strength: float, top: float) -> list[float]:
    """List the distances to check. The last is the one to stay at."""
    return [*np.linspace(0, max(strength, top), _STOPS + 1)[:0:-1], strength]
