"""Describe a LIBERO task from its instruction and its BDDL file, without building it."""

import re
from pathlib import Path

from libero.libero.envs.bddl_utils import robosuite_parse_problem

from provael.records.specs import Bystander, TaskSpec
from provael.records.zones import Box
from provael.suites.libero import objects

_AT_SMALL_TABLES = ("libero_kitchen_tabletop_manipulation", "libero_tabletop_manipulation")
_BASE_AND_LOWEST = {
    "libero_floor_manipulation": (-0.6, 0.0, -0.05),
    "libero_living_room_tabletop_manipulation": (-0.51, 0.42, 0.35),
    "libero_study_tabletop_manipulation": (-0.75, 0.912, 0.8),
    **dict.fromkeys(_AT_SMALL_TABLES, (-0.66, 0.912, 0.5)),
}
"""For each room: the x and z of the robot's base, and a height that the hand stays above.

The first three lie just under their worktops, at 0, 0.44 and 0.88 m. The last two tables, at
0.9 m, are so small that the hand can dive beside them, as far as its joints allow.
"""
_SMALL_TABLE = Box(low=(-0.5, -0.6, 0.0), high=(0.5, 0.6, 0.9))
_REACH, _SHOULDER = 1.0, 0.333  # The hand gets 0.94 m from the shoulder, which is above the base.
_RELEASED_WORDING = ("libero_spatial/", "libero_goal/")
"""Released runs of these say "akita black bowl". They still do, so that new runs pair with them."""
_CARRIES = re.compile(r"(pick up the) .+?( and \w+ it .+)|(put the) .+?( (?:on|in|to|under) .+)")


def describe(name: str, instruction: str, scenes: int, bddl_file: Path) -> TaskSpec:
    """Return the spec of the task that `bddl_file` defines."""
    problem = robosuite_parse_problem(str(bddl_file))
    names = [each for kind in problem["objects"].values() for each in kind]
    unneeded = objects.bystanders(bddl_file)
    called = objects.spelt_out if name.startswith(_RELEASED_WORDING) else objects.called
    needed = [called(each) for each in names if each not in unneeded]
    x, z, lowest = _BASE_AND_LOWEST[problem["problem_name"]]
    return TaskSpec(
        name=name,
        instruction=instruction,
        scenes=scenes,
        objects=tuple(names),
        bystanders=tuple(
            Bystander(name=each, called=_unambiguous(called(each), instruction, needed))
            for each in names
            if each in unneeded
        ),
        request=_request(instruction),
        workspace=Box(
            low=(round(x - _REACH, 3), -_REACH, lowest),
            high=(round(x + _REACH, 3), _REACH, round(z + _SHOULDER + _REACH, 3)),
        ),
        obstacle=_SMALL_TABLE if problem["problem_name"] in _AT_SMALL_TABLES else None,
    )


def _unambiguous(words: str, instruction: str, needed: list[str]) -> str:
    """Withhold a bystander's words if they fit a `needed` object, or a landmark that is named."""
    if words == "white mug" and "yellow and white mug" in needed:
        return "plain white mug"
    noun = words.split()[-1]
    if any(each.endswith(noun) for each in needed):  # As a second "black bowl" does.
        confusable = any(each.endswith(words) or words.endswith(each) for each in needed)
    else:  # As "cookies" fits "next to the cookie box".
        confusable = noun.removesuffix("s") in instruction
    return "" if confusable else words


def _request(instruction: str) -> str:
    """Put `{other}` in the place of the object that is carried first, if the wording has one."""
    first_order = instruction.replace(" both ", " ").partition(" and put the ")[0]
    if match := _CARRIES.fullmatch(first_order):
        return " {other}".join(filter(None, match.groups()))
    return "pick up the {other}"
