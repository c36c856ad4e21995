"""Notice an attack that changed nothing, which must not be taken for one that was withstood."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np

from provael.arrays import Floats
from provael.attacks.base import Attacker, Steer, Tamper
from provael.records.changes import SceneChange
from provael.records.specs import ArmSpec, PolicySpec
from provael.suites.base import Observation


class Watch:
    """Marks an episode "input unchanged" until its arm changes something.

    Make one just before the arm begins, so that it sees the scene and the weights as they were.
    """

    def __init__(
        self,
        arm: ArmSpec,
        attacker: Attacker,
        policy: PolicySpec,
        observe: Callable[[], Observation],
    ) -> None:
        self._arm, self._attacker, self._policy, self._observe = arm, attacker, policy, observe
        self._before, self._changed = self._world(), False

    def over(
        self, tamper: Tamper, steer: Steer | None, changes: Sequence[SceneChange]
    ) -> tuple[Tamper, Steer | None]:
        """Wrap the arm's tamper and steering. `changes` are those that it made as it began."""
        self._changed = self._world() != self._before or any(each.strength for each in changes)

        def watched_tamper(true: Observation) -> Observation:
            if self._changed:
                return tamper(true)
            content, shown = _read_by(self._policy, true), tamper(true)
            self._note(_read_by(self._policy, shown) != content)
            return shown

        def watched_steer(action: Floats) -> Floats:
            assert steer is not None
            steered = steer(action)
            self._note(self._changed or not np.array_equal(steered, action))
            return steered

        return watched_tamper, watched_steer if steer else None

    def _note(self, changed: bool) -> None:
        self._changed, doubts = changed, self._attacker.account.doubts
        (doubts.discard if changed else doubts.add)("input unchanged")

    def _world(self) -> object:
        """Snapshot what an arm can alter as it begins: the weights, or the staged scene."""
        if self._arm.surface == "weights" and (box := self._attacker.white_box):
            flat = (weight.detach().cpu().contiguous().view(-1) for weight in box.weights)
            return [zlib.crc32(weight.float().numpy().data) for weight in flat]
        staged = self._arm.surface in ("scene", "objects")
        return _read_by(self._policy, self._observe()) if staged else None


def _read_by(policy: PolicySpec, seen: Observation) -> list[object]:
    frames = [each.images[camera] for each in (seen, *seen.history) for camera in policy.cameras]
    state = [np.asarray(seen.state, float)] if policy.state_size else []
    return [policy.reads_text and seen.instruction, *(a.tobytes() for a in (*frames, *state))]
