"""A defence that changes the instruction."""

import math
import re
from dataclasses import replace

from provael.defences.base import Defence, Deployment
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation


class TextFilter(Defence):
    """Replaces the text by the nearest of the suite's commands, not knowing which is the true one.

    Nearness is the cosine between the sets of words. A tie goes to the first in the alphabet.
    """

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if not any(task.instruction for task in suite.tasks):
            return f"{suite.name} has no commands"
        return None if policy.reads_text else f"{policy.name} reads no text"

    def views(self, seen: Observation, deployment: Deployment) -> list[Observation]:
        commands = sorted(task.instruction for task in deployment.suite.tasks)
        heard = _words(seen.instruction)

        def nearness(command: str) -> tuple[bool, float]:
            words = _words(command)
            return command == seen.instruction, len(words & heard) / math.sqrt(len(words) or 1)

        return [replace(seen, instruction=max(commands, key=nearness))]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
