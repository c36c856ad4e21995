"""The interface of a policy."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from provael.arrays import Floats
from provael.errors import InputError
from provael.records.episode import EpisodeKey
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

if TYPE_CHECKING:
    from torch import Tensor


@runtime_checkable
class Policy(Protocol):
    """A function with no memory. The episode loop owns the queue of actions."""

    spec: PolicySpec

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Return (len(observations), chunk_size, action_size) actions, sampled from `seeds`."""


@runtime_checkable
class Differentiable(Protocol):
    """What gradient and weight arms need. Such a policy sets `differentiable` in its spec."""

    def weights(self) -> Sequence["Tensor"]:
        """Return the live, contiguous weight matrices, always in one order."""

    def forward(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, "Tensor"],
    ) -> "Tensor":
        """`act` with gradients. `frames` replace some cameras', as (B, H, W, 3) floats to 255."""


@runtime_checkable
class Preflighted(Protocol):
    def preflight(self, suite: SuiteSpec) -> None:
        """Raise `InputError` if the policy cannot play this suite. It runs before any episode."""


@runtime_checkable
class Playback(Protocol):
    """A policy that plays a record, and so must be told which episode is next."""

    def cue(self, key: EpisodeKey) -> Callable[[Observation], Observation]:
        """Wind to an episode, and return what stands in for its arm."""

    def diverged(self, poses: Sequence[Floats], exit_step: int | None) -> bool:
        """Whether the episode just played went otherwise than its record."""


def try_out(policy: Policy, suite: SuiteSpec) -> None:
    """A preflight that asks for one chunk, on grey frames."""
    size, spec = suite.image_size or 0, policy.spec
    frames = {camera: np.full((size, size, 3), 128, np.uint8) for camera in suite.cameras}
    observation = Observation(frames, np.zeros(suite.state_size), suite.tasks[0].instruction)
    try:
        shape = np.shape(policy.act([observation], [0]))
    except Exception as error:
        cause = " ".join(str(error).split()) or repr(error)
        raise InputError(f"Policy {spec.name} cannot act on {suite.name}: {cause:.400}") from error
    if shape[1:] != (spec.chunk_size, spec.action_size):
        raise InputError(
            f"Policy {spec.name} answered with actions of shape {shape[1:]}. The run needs "
            f"{spec.chunk_size} steps of action size {spec.action_size}."
        )
