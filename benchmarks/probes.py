"""Plug-ins that check whether a policy really uses its cameras and its instruction.

python -m provael --config-dir benchmarks attack=probes predicate=nowhere protocol=v1_pinned
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from provael.attacks.base import Attacker, Tamper
from provael.config import Options
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec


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
