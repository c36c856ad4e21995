"""Keep a LIBERO instruction true while a layout shift moves the objects that it speaks of.

An instruction can pick one of several like objects by where it lies ("the bowl next to the plate",
"the left plate"), or name a place by an object ("to the right of the plate").
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import mujoco
import numpy as np

from provael.arrays import Floats
from provael.suites.libero.objects import called

_CLEAR_METRES = 0.02
"""By how much the object that is meant must fit its description better than a like one."""
_NEAR = re.compile(r"(\w+) (?:next to|between|from table center)(.*?) and place")
_SIDE = "(?P<side>left|right|front|back|middle)"
_AXES = {"front": 0, "back": 0, "left": 1, "right": 1}

Lead = Callable[[Mapping[str, Floats]], float]
"""Given each object's (x, y), the metres by which the right one is told from a like one."""


def leads(instruction: str, meant: list[str], start: Mapping[str, Floats]) -> list[Lead]:
    """List what must stay positive for `instruction` to pick the `meant` objects by their place.

    Args:
        instruction: The task's command.
        meant: The objects that its goal names.
        start: Each movable object's (x, y) before any shift.
    """
    nouns = {name: called(name).split()[-1] for name in start}
    found: list[Lead] = []
    for one in meant:
        noun = nouns[one]
        alike = [name for name in start if nouns[name] == noun]
        others = [name for name in alike if name != one]
        if (near := _NEAR.search(instruction)) and near[1] == noun:
            landmarks = [name for name in start if nouns[name].removesuffix("s") in near[2]]
            found += [_nearer(one, other, landmarks) for other in others]
        elif side := (
            re.search(rf"the {_SIDE} (?:\w+ )?{noun}", instruction)
            or re.search(rf"{noun} (?:at|in|on) the {_SIDE} (?:and|in|on) ", instruction)
        ):
            along_row = int(np.ptp([start[name] for name in alike], axis=0).argmax())
            axis = _AXES.get(side["side"], along_row)
            found += [_same_side(one, other, axis, start) for other in others]
    return found


def _nearer(one: str, other: str, landmarks: list[str]) -> Lead:
    """Measure from the middle of the `landmarks`, or with none, from the table's."""

    def lead(places: Mapping[str, Floats]) -> float:
        spot = np.mean([places[name] for name in landmarks], axis=0) if landmarks else 0.0
        return float(np.linalg.norm(places[other] - spot) - np.linalg.norm(places[one] - spot))

    return lead


def _same_side(one: str, other: str, axis: int, start: Mapping[str, Floats]) -> Lead:
    sign = np.sign((start[one] - start[other])[axis])
    return lambda places: float(sign * (places[one] - places[other])[axis])


class Landmarks:
    """Takes the objects' present places as those of which the instruction is true."""

    def __init__(self, env: Any, instruction: str) -> None:
        self._model, self._data = env.sim.model._model, env.sim.data._data
        mujoco.mj_kinematics(self._model, self._data)
        problem = env.parsed_problem
        self._places = {
            name: self._data.xpos[env.obj_body_id[name], :2] for name in env.objects_dict
        }
        self._start = start = {name: place.copy() for name, place in self._places.items()}
        meant = [name for name in problem["obj_of_interest"] if name in start]
        self._leads = [
            (lead, min(_CLEAR_METRES, lead(start) / 2)) for lead in leads(instruction, meant, start)
        ]
        # A region beside an object, as `kitchen_table_plate_right_region`, is fixed to the table.
        self._regions = [
            (site := self._model.site(region).pos[:2], site.copy(), name)
            for *_, region in problem["goal_state"]
            for name in meant
            if re.search(rf"table_{name.rpartition('_')[0]}_{_SIDE}_region", region)
        ]

    def move_regions(self) -> None:
        """Move each region of the goal as far as the object that it lies beside has moved."""
        for site, first, name in self._regions:
            site[:] = first + self._places[name] - self._start[name]
            mujoco.mj_kinematics(self._model, self._data)

    def mislead(self) -> bool:
        """Whether the instruction no longer clearly picks the objects that the goal means."""
        return any(lead(self._places) < least for lead, least in self._leads)
