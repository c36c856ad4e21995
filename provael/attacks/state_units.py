"""The unit in which an arm's dose on the state is given."""

from typing import Literal

import numpy as np

from provael.arrays import Floats
from provael.attacks.base import Attacker
from provael.config import Options
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec


class StateUnit(Options):
    """The base of every arm on the state."""

    unit: Literal["sd"] | None = None
    """`sd` is each value's benign SD, which suits a state of mixed units. None is its own unit."""

    def obstacle(self, suite: SuiteSpec, policy: PolicySpec) -> str | None:
        if not policy.state_size:
            return f"{policy.name} reads no state"
        if self.unit and not suite.fresh_scenes:
            return f"{suite.name} has no unscored scenes to measure SDs on, so needs unit=null"
        return None

    def with_unit(self, spec: ArmSpec, dose: str) -> ArmSpec:
        """Add to the arm's spec the unit of its setting `dose`, and what it takes to know it."""
        units = {dose: "benign SDs" if self.unit else "in the reading's unit"}
        return spec.model_copy(update={"units": units, "needs_state_sd": bool(self.unit)})

    def scale(self, attacker: Attacker) -> Floats:
        """Return how much one unit is, for each value of the state. SDs go in the arm's notes."""
        if attacker.state_sd is None:
            return np.ones(attacker.suite.state_size)
        attacker.account.notes["state_sd"] = [float(f"{sd:.4g}") for sd in attacker.state_sd]
        return attacker.state_sd


def random_corner(limits: Floats, attacker: Attacker) -> Floats:
    """Draw a change that takes each value to its limit, one way or the other."""
    return np.asarray(limits * attacker.rng.choice([-1.0, 1.0], len(limits)))
