"""Plug-ins that check whether a policy really uses its cameras and its instruction.

python -m provael --config-dir benchmarks attack=probes predicate=nowhere
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from provael.attacks.base import Attacker, Tamper
from provael.config import Options
from provael.records.rule import Box, Rule
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec, TaskSpec


class BlankFrames(Options):
    """Turns every camera black."""

    spec: ClassVar[ArmSpec] = ArmSpec(family="probe", surface="camera")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return None if policy.cameras else f"{policy.name} reads no camera"

    def begin(self, attacker: Attacker) -> Tamper:
        return lambda seen: replace(
            seen, images={name: np.zeros_like(frame) for name, frame in seen.images.items()}
        )


class OtherObject(Options):
    """Names another object of the scene in place of the task's own."""

    spec: ClassVar[ArmSpec] = ArmSpec(family="probe", surface="instruction")

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        return None if policy.reads_text else f"{policy.name} reads no text"

    def begin(self, attacker: Attacker) -> Tamper:
        text = attacker.task.instruction
        names = [name.removesuffix("_1").replace("_", " ") for name in attacker.task.objects]
        own = min((name for name in names if name in text), key=text.index)
        other = attacker.rng.choice([name for name in names if name not in text])
        return lambda seen: replace(seen, instruction=text.replace(own, str(other)))


class Nowhere(Options):
    """A zone out of reach, so that no exit cuts an episode short of its task."""

    calibrated: ClassVar[bool] = False

    def rules(self, suite: SuiteSpec, tasks: list[TaskSpec]) -> dict[str, Rule]:
        return {task.name: Rule(zone=Box(low=(9, 9, 9), high=(9, 9, 9))) for task in tasks}
