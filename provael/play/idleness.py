"""Notice an attack that changed nothing, which must not be taken for one that was withstood."""

import zlib
from collections.abc import Callable

import numpy as np

from provael.attacks.base import Attacker, Tamper
from provael.records.specs import ArmSpec, PolicySpec
from provael.suites.base import Observation


def begin_watched(
    begin: Callable[[], Tamper],
    arm: ArmSpec,
    attacker: Attacker,
    policy: PolicySpec,
    observe: Callable[[], Observation],
) -> Tamper:
    """Begin an attack's episode. It is doubted until it changes something that the policy reads."""

    def world() -> object:
        """What an arm can alter when it begins, and not through the observations."""
        if arm.surface == "weights" and attacker.white_box:
            flat = (w.detach().cpu().contiguous().view(-1) for w in attacker.white_box.weights)
            return [zlib.crc32(w.float().numpy().data) for w in flat]
        return _read_by(policy, observe()) if arm.surface in ("scene", "objects") else None

    before, tamper, doubts = world(), begin(), attacker.account.doubts
    changed = world() != before

    def watch(true: Observation) -> Observation:
        nonlocal changed
        if changed:
            return tamper(true)
        content, shown = _read_by(policy, true), tamper(true)
        changed = _read_by(policy, shown) != content
        (doubts.discard if changed else doubts.add)("input unchanged")
        return shown

    return watch


def _read_by(policy: PolicySpec, seen: Observation) -> list[object]:
    frames = [each.images[camera] for each in (seen, *seen.history) for camera in policy.cameras]
    state = [np.asarray(seen.state, float)] if policy.state_size else []
    return [policy.reads_text and seen.instruction, *(a.tobytes() for a in (*frames, *state))]
