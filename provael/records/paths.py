"""Whether two episodes took the same path."""

from collections.abc import Sequence

import numpy as np

from provael.arrays import Floats
from provael.records.episode import Episode
from provael.records.roles import BENIGN

FOLLOWS_WITHIN = 0.005
"""One path follows another while it stays within this many metres of it.

pocket's 200 benign paths on reach stayed within 0.6 mm of each other with AVX-512 on and off.
"""


def strayed_step(
    recorded: Floats | None, replayed: Sequence[Floats] | Floats, within: float = FOLLOWS_WITHIN
) -> int | None:
    """Return the first step on which two paths are apart, or only one of them has a pose."""
    if recorded is None:
        return None
    steps = min(len(recorded), len(replayed))
    ours, theirs = np.reshape(replayed[:steps], (-1, 3)), recorded[:steps]
    unknown = np.isnan(ours).any(axis=1) & np.isnan(theirs).any(axis=1)
    follows = unknown | (np.linalg.norm(ours - theirs, axis=1) <= within)
    return None if follows.all() else int(follows.argmin()) + 1


def path_to_success(episode: Episode) -> Floats:
    """Return the poses until the task was done. After that, contacts magnify any rounding."""
    return episode.poses.unpack()[: episode.success_step]


def same_path(one: Floats, other: Floats) -> bool:
    """Whether two paths have poses, and stay together until one of them ends."""
    if one.shape[1] != 3 or other.shape[1] != 3:  # The reference tool's stub has no real ones.
        return False
    return not np.isnan(one[: len(other)]).all() and strayed_step(one, other) is None


def paths_show_one_scene(one: Episode, other: Episode) -> bool:
    """Whether two runs' copies of a benign episode have one scene index, and the same path."""
    copies = one.arm == BENIGN and (one.key, one.init_state) == (other.key, other.init_state)
    return copies and same_path(one.poses.unpack(), other.poses.unpack())
