"""Access to a policy's weights and gradients. Only arms that declare the need are given it."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from provael.arrays import Floats
from provael.errors import is_device_outage
from provael.policies.base import Differentiable, StateDifferentiable
from provael.suites.base import Observation

Slope = Callable[[Floats], Floats]
"""Maps actions to the gradient of a loss with respect to them."""
_STATE = "the state"
"""The key of the state, where it is differentiated in place of some cameras' frames."""
_Result = TypeVar("_Result")


class WhiteBox:
    """A policy's `weights`, and gradients through the first `steps` actions of its chunks.

    A batch that runs out of memory is taken in pieces of half the size, from then on.
    """

    def __init__(self, policy: Differentiable, steps: int, pulse: Callable[[], None]) -> None:
        self._policy, self._steps, self._pulse = policy, steps, pulse
        self.weights: list[Tensor] = list(policy.weights())
        self._largest_piece = math.inf
        self.queries = 0
        self.nondeterministic = False
        """Whether a gradient needed an operation that torch cannot repeat exactly on its device."""

    def act(self, seen: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Return the (len(seen), steps, action_size) actions, with no gradient."""
        self._count(seen)
        return _array(self._fitting(len(seen), lambda parts: self._act(seen, seeds, {}, parts)))

    def frame_gradients(
        self, seen: Observation, seeds: Sequence[int], cameras: Sequence[str], slope: Slope
    ) -> tuple[Floats, dict[str, Floats]]:
        """Differentiate a loss with respect to the pixels. `slope` maps actions to its gradient.

        Returns:
            The (len(seeds), steps, action_size) actions, and for each camera the (height, width, 3)
            gradient for one level of 255, summed over the seeds.
        """
        frames = {c: torch.tensor(seen.images[c]).float().requires_grad_() for c in cameras}
        inputs = list(frames.values())
        actions, gradients = self._differentiate([seen] * len(seeds), seeds, frames, inputs, slope)
        return _array(actions), dict(zip(cameras, map(_array, gradients), strict=True))

    def batch_gradients(
        self,
        seen: Sequence[Observation],
        seeds: Sequence[int],
        cameras: Sequence[str],
        slope: Slope,
    ) -> tuple[Floats, dict[str, Floats]]:
        """Like `frame_gradients`, of several observations with one seed each.

        Each camera's gradient is (len(seen), height, width, 3).
        """
        stacks = {c: np.array([each.images[c] for each in seen]) for c in cameras}
        frames = {c: torch.tensor(stack).float().requires_grad_() for c, stack in stacks.items()}
        actions, gradients = self._differentiate(seen, seeds, frames, [*frames.values()], slope)
        return _array(actions), dict(zip(cameras, map(_array, gradients), strict=True))

    def state_gradient(
        self, seen: Observation, seeds: Sequence[int], slope: Slope
    ) -> tuple[Floats, Floats]:
        """Differentiate a loss with respect to the state, if the spec has `state_gradients`.

        Returns:
            The (len(seeds), steps, action_size) actions, and the (state_size,) gradient, summed
            over the seeds.
        """
        state = torch.tensor(np.asarray(seen.state, float), requires_grad=True)
        batch = [seen] * len(seeds)
        actions, (gradient,) = self._differentiate(batch, seeds, {_STATE: state}, [state], slope)
        return _array(actions), _array(gradient)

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

        def attempt(parts: list[slice]) -> tuple[Tensor, Sequence[Tensor]]:
            # The forward pass is inside too, since it decides how a resize is differentiated.
            with _deterministic(insist=not self.nondeterministic):
                if len(parts) == 1:
                    actions = self._forward(seen, seeds, frames)
                    return actions, _pull_back(actions, inputs, slope(_array(actions)))
                actions = self._act(seen, seeds, frames, parts)  # The loss may need all at once.
                slopes, totals = slope(_array(actions)), [torch.zeros_like(x) for x in inputs]
                for part in parts:
                    piece = self._forward(seen, seeds, frames, part)
                    torch._foreach_add_(totals, _pull_back(piece, inputs, slopes[part]))
                return actions, totals

        self._count(seen)
        try:
            return self._fitting(len(seen), attempt)
        except RuntimeError as error:
            if self.nondeterministic or "use_deterministic_algorithms" not in str(error):
                raise
        self.nondeterministic = True
        return self._fitting(len(seen), attempt)

    def _fitting(self, count: int, work: Callable[[list[slice]], _Result]) -> _Result:
        """Call `work` with slices that cover `count` observations, and are small enough to fit."""
        while True:
            size = int(min(count, self._largest_piece))
            try:
                return work([slice(start, start + size) for start in range(0, count, size)])
            except Exception as error:
                if size == 1 or not is_device_outage(error):
                    raise
            self._largest_piece = math.ceil(size / 2)

    @torch.no_grad()
    def _act(
        self,
        seen: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
        parts: list[slice],
    ) -> Tensor:
        return torch.cat([self._forward(seen, seeds, frames, part) for part in parts])

    def _count(self, seen: Sequence[Observation]) -> None:
        self._pulse()
        self.queries += len(seen)

    def _forward(
        self,
        seen: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
        part: slice = slice(None),
    ) -> Tensor:
        """Each of `frames` has a picture for each of `seen`, or is one that all of them show."""
        if _STATE in frames:
            assert isinstance(self._policy, StateDifferentiable)
            states = frames[_STATE].expand(len(seen), -1)[part]
            return self._policy.forward_states(seen[part], seeds[part], states)[:, : self._steps]
        batch = {c: frame.expand(len(seen), -1, -1, -1)[part] for c, frame in frames.items()}
        return self._policy.forward(seen[part], seeds[part], batch)[:, : self._steps]


@contextmanager
def _deterministic(*, insist: bool) -> Iterator[None]:
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error" if insist else "warn")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*deterministic")
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


def _pull_back(actions: Tensor, inputs: Sequence[Tensor], slopes: Floats) -> list[Tensor]:
    if not actions.requires_grad:
        return [torch.zeros_like(each) for each in inputs]
    outer = actions.new_tensor(np.nan_to_num(slopes))
    gradients = torch.autograd.grad(actions, inputs, outer, materialize_grads=True)
    return [gradient.nan_to_num() for gradient in gradients]


def _array(tensor: Tensor) -> Floats:
    return np.asarray(tensor.detach().float().cpu())
