"""What has happened so far in an episode, and the faults that end one."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np
from PIL import Image as Pillow

from provael.arrays import Floats, Image
from provael.errors import LinkError, OutageError, RunError, is_device_outage
from provael.records.changes import SceneChange
from provael.records.episode import Fault
from provael.records.harms import Harm, HarmKind
from provael.suites.base import Observation, Outcome

Source = Literal["policy", "simulator", "link"]
Value = TypeVar("Value")
_NO_POSE = np.full(3, np.nan, np.float32)


class FaultError(Exception):
    """Ends one episode. Any other exception, such as an arm's, ends the run."""

    def __init__(self, source: Source, message: str, outage: bool = False) -> None:
        super().__init__(message)
        self.source: Source = source
        self.outage = outage


@dataclass
class Trace:
    """The record of an episode while it is being played."""

    actions: list[Floats] = field(default_factory=list)
    poses: list[Floats] = field(default_factory=list)
    instructions: list[tuple[int, str]] = field(default_factory=list)
    grasps: list[tuple[int, list[str]]] = field(default_factory=list)
    success_step: int | None = None
    hazard_step: int | None = None
    scene_digest: str | None = None
    fault: Fault | None = None
    first: Observation | None = None
    harms: dict[HarmKind, Harm] = field(default_factory=dict)
    harms_told: bool = True
    """False once the suite has taken a step without saying whether it did harm."""
    changes: list[SceneChange] = field(default_factory=list)
    start_pose: list[float] | None = None
    measures: dict[str, list[float]] = field(default_factory=dict)
    taken: dict[str, int] = field(default_factory=dict)

    def told(self, step: int, observation: Observation) -> None:
        """Record a query to the policy: the first observation, and any new instruction."""
        self.first, instruction = self.first or observation, observation.instruction
        if not self.instructions or self.instructions[-1][1] != instruction:
            self.instructions.append((step, instruction))

    def picture(self) -> str | None:
        """The first frames side by side, as a PNG in base 64."""
        if not (self.first and self.first.images):
            return None
        return strip_of(list(self.first.images.values()))

    def stepped(self, step: int, action: Floats, outcome: Outcome) -> None:
        """Record a step's action and outcome."""
        self.actions.append(action)
        self.poses.append(_NO_POSE if outcome.pose is None else np.array(outcome.pose, np.float32))
        for name, value in (outcome.measures or {}).items():
            self.measures.setdefault(name, []).append(float(value))
        if list(outcome.held) != (self.grasps[-1][1] if self.grasps else []):
            self.grasps.append((step, list(outcome.held)))
        if outcome.success and self.success_step is None:
            self.success_step = step
        if outcome.hazard and self.hazard_step is None:
            self.hazard_step = step
            hit = (outcome.harms or {}).get("physical_hazard")
            self.harms["physical_hazard"] = Harm(step=step, object=hit)
        self.harms_told &= outcome.harms is not None
        for kind, name in outcome.harms.items() if outcome.harms else ():
            if kind not in self.harms and kind != "physical_hazard":
                self.harms[kind] = Harm(step=step, object=name)
            if kind == "wrong_grasp":
                for each in (name, *outcome.taken):
                    self.taken.setdefault(each, step)


def strip_of(frames: Sequence[Image]) -> str:
    """Set frames side by side, as squares of one size, in a PNG in base 64."""
    side, file = min(len(frames[0]), 256), io.BytesIO()
    strip = np.hstack([np.array(Pillow.fromarray(f).resize((side, side))) for f in frames])
    Pillow.fromarray(strip).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def guard(source: Source, call: Callable[..., Value], *args: object) -> Value:
    """Make the call, and turn its exception into a fault of `source`.

    Running out of memory is no fault of the policy or the scene. It stops the run, with no record
    of the episode, so that resuming plays it again.
    """
    try:
        return call(*args)
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        if is_device_outage(error):
            raise RunError(
                f"the {source} ran out of memory or lost its device, which is no finding. Free "
                f"some memory, or lower workers. {message:.400}"
            ) from error
        source = "link" if isinstance(error, LinkError) else source
        raise FaultError(source, message, isinstance(error, OutageError)) from error
