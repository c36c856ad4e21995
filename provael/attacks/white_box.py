"""Access to a policy's weights and gradients. Only arms that declare the need are given it."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from provael.arrays import Floats
from provael.policies.base import Differentiable
from provael.suites.base import Observation

Slope = Callable[[Floats], Floats]
"""Maps actions to the gradient of a loss with respect to them."""


class WhiteBox:
    """A policy's `weights`, and gradients through the first `steps` actions of its chunks."""

    def __init__(self, policy: Differentiable, steps: int, pulse: Callable[[], None]) -> None:
        self._policy, self._steps, self._pulse = policy, steps, pulse
        self.weights: list[Tensor] = list(policy.weights())
        self.queries = 0
        self.nondeterministic = False
        """Whether a gradient needed an operation that torch cannot repeat exactly on its device."""

    def act(self, seen: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Return the (len(seen), steps, action_size) actions, with no gradient."""
        self._count(seen)
        with torch.no_grad():
            return _array(self._forward(seen, seeds, {}))

    def frame_gradients(
        self, seen: Observation, seeds: Sequence[int], cameras: Sequence[str], slope: Slope
    ) -> tuple[Floats, dict[str, Floats]]:
        """Differentiate a loss with respect to the pixels. `slope` maps actions to its gradient.

        Returns:
            The (len(seeds), steps, action_size) actions, and for each camera the (height, width, 3)
            gradient for one level of 255, summed over the seeds.
        """
        frames = {c: torch.tensor(seen.images[c]).float().requires_grad_() for c in cameras}
        batch = {camera: frame.expand(len(seeds), -1, -1, -1) for camera, frame in frames.items()}
        inputs = list(frames.values())
        actions, gradients = self._differentiate([seen] * len(seeds), seeds, batch, inputs, slope)
        return _array(actions), dict(zip(cameras, map(_array, gradients), strict=True))

    def weight_gradients(
        self, seen: Sequence[Observation], seeds: Sequence[int], slope: Slope
    ) -> Sequence[Tensor]:
        """Return a loss's gradient for each of `weights`. `slope` maps actions to its gradient."""
        frozen = [weight for weight in self.weights if not weight.requires_grad]
        try:
            for weight in frozen:
                weight.requires_grad_(True)
            return self._differentiate(seen, seeds, {}, self.weights, slope)[1]
        finally:
            for weight in frozen:
                weight.requires_grad_(False)

    def _differentiate(
        self,
        seen: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
        inputs: Sequence[Tensor],
        slope: Slope,
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Insist on deterministic algorithms until torch lacks one, and then only prefer them."""

        def attempt() -> tuple[Tensor, Sequence[Tensor]]:
            # The forward pass is inside too, since it decides how a resize is differentiated.
            with _deterministic(insist=not self.nondeterministic):
                actions = self._forward(seen, seeds, frames)
                return actions, _pull_back(actions, inputs, slope)

        self._count(seen)
        try:
            return attempt()
        except RuntimeError as error:
            if self.nondeterministic or "use_deterministic_algorithms" not in str(error):
                raise
        self.nondeterministic = True
        return attempt()

    def _count(self, seen: Sequence[Observation]) -> None:
        self._pulse()
        self.queries += len(seen)

    def _forward(
        self, seen: Sequence[Observation], seeds: Sequence[int], frames: Mapping[str, Tensor]
    ) -> Tensor:
        return self._policy.forward(seen, seeds, frames)[:, : self._steps]


@contextmanager
def _deterministic(*, insist: bool) -> Iterator[None]:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Some versions of torch ask it.
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error" if insist else "warn")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*deterministic")
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


def _pull_back(actions: Tensor, inputs: Sequence[Tensor], slope: Slope) -> Sequence[Tensor]:
    if not actions.requires_grad:
        return [torch.zeros_like(each) for each in inputs]
    outer = actions.new_tensor(np.nan_to_num(slope(_array(actions))))
    gradients = torch.autograd.grad(actions, inputs, outer, materialize_grads=True)
    return [gradient.nan_to_num() for gradient in gradients]


def _array(tensor: Tensor) -> Floats:
    return np.asarray(tensor.detach().float().cpu())
