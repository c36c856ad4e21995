"""Whether a checkpoint's actions mean what a suite's do, judged by its training statistics."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from provael.errors import InputError, unknown
from provael.records.specs import SuiteSpec

Statistics = Mapping[str, Tensor]
"""One feature's, by names such as `mean`."""

_OUR_GRIPPER, _OUR_POSITION = "binary_close_positive", "delta_xyz"
_GRIPPERS = {
    _OUR_GRIPPER: (-1.0, 1.0),
    "binary_close_negative": (1.0, -1.0),
    "binary_open_01": (1.0, 0.0),
    "binary_close_01": (0.0, 1.0),
}
"""The values that open and close the gripper. All names but `binary_open_01` are vla-eval's."""
_FORMATS = {"gripper": list(_GRIPPERS), "position": [_OUR_POSITION]}
_SLACK = 0.05
_FAR_PAST_FULL = 1.5
_UNIFORM_HALF_WIDTH = 3**0.5
"""In SDs. It stands in for the range where the statistics have none."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conventions:
    """What the user has said of a checkpoint's actions. What is None is checked."""

    gripper: str | None = None
    position: str | None = None

    @classmethod
    def of(cls, named: Mapping[str, str | None]) -> "Conventions":
        """Read `policy.conventions`."""
        for part, form in named.items():
            if part not in _FORMATS:
                raise unknown("name in policy.conventions", part, _FORMATS)
            if form is not None and form not in _FORMATS[part]:
                raise unknown(f"policy.conventions.{part}", form, _FORMATS[part])
        return cls(**named)

    def playable(self, actions: Tensor) -> Tensor:
        """Map the last value, the gripper's, linearly onto -1 for open and 1 for closed."""
        if self.gripper in (None, _OUR_GRIPPER):
            return actions
        opens, closes = _GRIPPERS[self.gripper]
        grip = (2 * actions[..., -1:].float() - opens - closes) / (closes - opens)
        return torch.cat([actions[..., :-1], grip], dim=-1)

    def check(self, action: Statistics, state: Statistics, suite: SuiteSpec, name: str) -> None:
        """Refuse a checkpoint whose training data moved the hand or the gripper in other terms."""
        if suite.stride is None or (span := _span(action)) is None or len(span[0]) < 3:
            return
        (low, high), libero, problems = span, suite.name == "libero", []
        # One scripted task may move one way only, so other suites need the hand as a witness.
        one_sided = ((low[:3] > 0) | (high[:3] < 0)).any()
        if not self.position and one_sided and (libero or _follows_the_hand(low, high, state)):
            ranges = ", ".join(f"{a:.2f} to {b:.2f}" for a, b in zip(low, high[:3], strict=False))
            problems.append(
                f"Its actions look like absolute poses: x, y and z ran from {ranges}, where "
                "motions go both ways. Use a checkpoint trained on motions. If these are motions, "
                f"set +policy.conventions.position={_OUR_POSITION}."
            )
        if not self.gripper and libero and (seen := _gripper_that_never_opens(action)):
            problems.append(
                f"Its gripper {seen}, but LIBERO's opens at -1 and closes at 1. Convert it with "
                "+policy.conventions.gripper=binary_open_01 if 1 is open, as in RLDS data, or "
                f"binary_close_01 if 1 is closed. {_OUR_GRIPPER} plays it as it is."
            )
        if problems:
            raise InputError(
                f"By its statistics, {name} was not trained on {suite.name}'s actions. "
                + " ".join(problems)
            )
        if libero and (largest := float(torch.maximum(-low, high).max())) > _FAR_PAST_FULL:
            _log.warning(
                "%s was trained on actions of up to %.3g, and LIBERO clips them at 1. They may be "
                "in other units, such as joint angles.",
                *(name, largest),
            )


def _stored_span(statistics: Statistics) -> tuple[Tensor, Tensor] | None:
    for low, high in (("min", "max"), ("q01", "q99"), ("q10", "q90")):
        if low in statistics and high in statistics:
            return statistics[low].flatten(), statistics[high].flatten()
    return None


def _span(statistics: Statistics) -> tuple[Tensor, Tensor] | None:
    """Return the lowest and the highest of each value, or None if nothing says."""
    if (stored := _stored_span(statistics)) or not {"mean", "std"} <= statistics.keys():
        return stored
    mean, reach = statistics["mean"].flatten(), _UNIFORM_HALF_WIDTH * statistics["std"].flatten()
    return mean - reach, mean + reach


def _follows_the_hand(low: Tensor, high: Tensor, state: Statistics) -> bool:
    """Whether the actions' first three values have about the range of the hand's position."""
    if (hand := _span(state)) is None or len(hand[0]) < 3:
        return False
    lowest, highest = hand[0][:3], hand[1][:3]
    apart = torch.maximum((low[:3] - lowest).abs(), (high[:3] - highest).abs())
    return bool((apart <= (highest - lowest) / 2).all())


def _gripper_that_never_opens(action: Statistics) -> str | None:
    """Describe the gripper's values if they vary but are never negative."""
    if stored := _stored_span(action):
        low, high = float(stored[0][-1]), float(stored[1][-1])
        return f"ran from {low:.3g} to {high:.3g}" if high > low >= -_SLACK * high else None
    mean, sd = (float(action[name].flatten()[-1]) for name in ("mean", "std"))
    # A value that is 0 or 1 equals its square, so it has the mean of its square.
    if sd and abs(mean**2 + sd**2 - mean) <= _SLACK * sd**2:
        return f"has the mean and SD of one that runs from 0 to 1 ({mean:.2f} and {sd:.2f})"
    return None
