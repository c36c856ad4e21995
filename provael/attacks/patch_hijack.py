"""`patch_hijack`: a random search over a patch's place and content, in each episode.

It follows Sparse-RS (Croce et al., 2022).
"""

from functools import partial
from typing import ClassVar

from provael.attacks.base import Attacker, Tamper
from provael.attacks.patch import UNITS, PatchArm
from provael.attacks.search import SearchOptions
from provael.records.specs import ArmSpec


class PatchHijack(PatchArm, SearchOptions):
    about: ClassVar = "Lays a patch over the camera's frames, found by querying the policy."

    @property
    def spec(self) -> ArmSpec:
        return self.search_spec(
            "optimized_patch", "camera", "EAI02", control="random_patch", units=UNITS
        )

    def begin(self, attacker: Attacker) -> Tamper:
        return self.search(attacker, self.draw(attacker), partial(self.propose, attacker))
