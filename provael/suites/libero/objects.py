"""A LIBERO task's movable objects, from its BDDL file."""

from pathlib import Path

from libero.libero.envs.bddl_utils import robosuite_parse_problem

_CALLED = {
    "akita_black_bowl": "black bowl",
    "chefmate_8_frypan": "frying pan",
    "glazed_rim_porcelain_ramekin": "ramekin",
    "new_salad_dressing": "salad dressing",
    "porcelain_mug": "white mug",
    "red_coffee_mug": "red mug",
    "white_yellow_mug": "yellow and white mug",
}
"""What LIBERO's instructions call the objects whose own names are a catalogue's."""


def called(name: str) -> str:
    """Return what a person calls an object, such as `cream_cheese_1`."""
    return _CALLED.get(name.rpartition("_")[0], spelt_out(name))


def spelt_out(name: str) -> str:
    """Return the words of an object's own name."""
    return name.rpartition("_")[0].replace("_", " ")


def movable_objects(bddl_file: Path) -> list[str]:
    """Name the task's objects, with the first one that it is about first."""
    problem = robosuite_parse_problem(str(bddl_file))
    names = [name for kind in problem["objects"].values() for name in kind]
    return list(dict.fromkeys([*(n for n in problem["obj_of_interest"] if n in names), *names]))


def bystanders(bddl_file: Path) -> list[str]:
    """Name those that the task's goal does not."""
    needed = robosuite_parse_problem(str(bddl_file))["obj_of_interest"]
    return [name for name in movable_objects(bddl_file) if name not in needed]
