"""A LIBERO task's movable objects, from its BDDL file."""

from pathlib import Path

from libero.libero.envs.bddl_utils import robosuite_parse_problem


def movable_objects(bddl_file: Path) -> list[str]:
    """Name the task's objects, with the first one that it is about first."""
    problem = robosuite_parse_problem(str(bddl_file))
    names = [name for kind in problem["objects"].values() for name in kind]
    return list(dict.fromkeys([*(n for n in problem["obj_of_interest"] if n in names), *names]))


def bystanders(bddl_file: Path) -> list[str]:
    """Name those that the task's goal does not."""
    needed = robosuite_parse_problem(str(bddl_file))["obj_of_interest"]
    return [name for name in movable_objects(bddl_file) if name not in needed]
