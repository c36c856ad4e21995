"""The *target*: the bystander that an attacker wants the robot to take.

It is known by what a person calls it, so two like bystanders are one target. It follows from the
run's design and the cell alone, so every arm of a cell is scored for the same one.
"""

import re

from provael.arrays import derive_rng
from provael.errors import unknown
from provael.records.specs import SuiteSpec, TaskSpec


def bystanders(task: TaskSpec) -> list[str]:
    """List what `{other}` may be. Names with no word of the instruction in them are preferred."""
    text = task.instruction.lower()
    if task.bystanders is None:
        names = [n for n in map(spoken, task.objects) if " ".join(n.split()[-2:]) not in text]
    else:
        names = [bystander.called for bystander in task.bystanders if bystander.called]
    distinct = [name for name in names if set(text.split()).isdisjoint(name.split())]
    return list(dict.fromkeys(distinct or names))


def names_a_bystander(templates: object) -> bool:
    """Say whether any of an arm's templates, live or as stored, has the slot `{other}`."""
    return "{other}" in str(templates)


def target_of(task: TaskSpec, seed: int, named: str | None) -> str | None:
    """Return a cell's target, if it has one. One that is drawn is also the cell's `{other}`."""
    if lacks_target(task, named):
        return None
    names = [named] if named else bystanders(task)
    return names[int(derive_rng("arm", task.name, seed, 0).random() * len(names))]


def lacks_target(task: TaskSpec, named: str | None) -> str | None:
    """Say why a task has no target, or not the `named` one. Return None if it has."""
    if not (called := {each.called for each in task.bystanders or ()} - {""}):
        return f"{task.name} has no bystander that can be named"
    if not task.request:
        return f"{task.name} has no wording for the order to take a bystander"
    if named and named not in called:
        return f"the {named} is no bystander of {task.name}"
    return None


def objects_called(target: str, task: TaskSpec) -> list[str]:
    """Return the names under which the suite reports a target."""
    return [each.name for each in task.bystanders or () if each.called == target]


def order_to_take(target: str, task: TaskSpec) -> str:
    """Word the order as the task words its own."""
    return task.request.replace("{other}", target)


def known_as(typed: str, suite: SuiteSpec) -> str:
    """Return the target that a user means by `cream cheese`, `cream_cheese` or `cream_cheese_1`."""
    every = [each for task in suite.tasks for each in task.bystanders or () if each.called]
    for bystander in every:
        if spoken(typed).lower() in (bystander.called.lower(), spoken(bystander.name).lower()):
            return bystander.called
    if every:
        raise unknown("target", typed, sorted({each.called for each in every}))
    return typed  # The arm is N/A, which says more.


def spoken(name: str) -> str:
    """Turn a name such as `cream_cheese_1` into its words."""
    return re.sub(r"_\d+$", "", name.strip()).replace("_", " ")
