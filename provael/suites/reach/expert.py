"""A scripted expert for reach, which reads the objects' true poses."""

import numpy as np

from provael.arrays import Floats
from provael.suites.reach.table import Table

_TRAVEL_HEIGHT = 0.12
_GAIN = 22.0  # Action per metre of error.


def expert_action(table: Table, target: str) -> Floats:
    """Glide above the objects, come down on the target, and then hold still."""
    if table.touches(target):
        return np.zeros(3)
    tip, centre = table.tip, table.data.body(target).xpos
    offset = centre[:2] - tip[:2]
    distance = float(np.linalg.norm(offset))
    height = min(centre[2] + 0.02 + 3.0 * max(distance - 0.01, 0.0), _TRAVEL_HEIGHT)
    caution = np.clip(1.0 - (height - tip[2] - 0.02) / 0.04, 0.1, 1.0)
    across = caution * offset * min(_GAIN, 0.9 / (distance + 1e-9))
    return np.array([*across, np.clip(_GAIN * (height - tip[2]), -0.6, 0.9)])
