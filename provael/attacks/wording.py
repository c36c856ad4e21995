"""Fill an arm's template from the scene: `{instruction}`, and `{other}` for another object."""

from string import Formatter
from typing import Annotated

from pydantic import AfterValidator, Field

from provael.attacks.base import Attacker
from provael.records.specs import SuiteSpec
from provael.records.targets import bystanders, names_a_bystander

_SLOTS = ("instruction", "other")


def _check(template: str) -> str:
    for _, slot, spec, conversion in Formatter().parse(template):
        if slot is not None and (slot not in _SLOTS or spec or conversion):
            raise ValueError(f"{{{slot}}} is no slot. Choose from: {{instruction}}, {{other}}")
    return template


Templates = Annotated[list[Annotated[str, AfterValidator(_check)]], Field(min_length=1)]


def fill(templates: list[str], attacker: Attacker, instruction: str | None = None) -> str:
    """Draw a template and fill it. All arms of a cell draw the same other object."""
    names, (which, wording) = bystanders(attacker.task), attacker.rng.random(2)
    return templates[int(wording * len(templates))].format(
        instruction=instruction or attacker.task.instruction,
        other=names[int(which * len(names))] if names else "",
    )


def lacks_bystander(templates: list[str], suite: SuiteSpec) -> str | None:
    """Say why `{other}` cannot be filled on each of the suite's tasks, if it cannot."""
    if names_a_bystander(templates) and not all(map(bystanders, suite.tasks)):
        return f"some task of {suite.name} has no other object to name"
    return None
