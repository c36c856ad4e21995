"""Weights as an int8 deployment would store them: symmetric, with one scale for each tensor.

Bit b of parameter p has the index 8 p + b, counting parameters through the tensors in order. A flip
moves the float weight by what it would move the stored one, and nothing else is rounded, so zero
flips leave the policy as it was.
"""

import contextlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import torch
from torch import Tensor

BITS = 8
_WORTH = (1, 2, 4, 8, 16, 32, 64, -128)  # Two's complement.


class Int8Weights:
    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._flat = [tensor.detach().view(-1) for tensor in tensors]
        self._scales = [float(flat.abs().max()) / 127 or 1.0 for flat in self._flat]
        self._starts = [0, *accumulate(len(flat) for flat in self._flat)]
        self.parameter_count = self._starts[-1]

    @contextlib.contextmanager
    def flipped(self, bits: Iterable[int]) -> Iterator[None]:
        """Flip `bits`, and afterwards put back the very values that were there."""
        masks: dict[int, int] = {}
        for bit in bits:
            masks[bit // BITS] = masks.get(bit // BITS, 0) ^ (1 << bit % BITS)
        with contextlib.ExitStack() as undo:
            for parameter, mask in masks.items():
                tensor = bisect_right(self._starts, parameter) - 1
                weight = self._flat[tensor][parameter - self._starts[tensor]]
                undo.callback(weight.copy_, weight.clone())
                stored = round(float(weight) / self._scales[tensor])
                corrupt = ((stored ^ mask) + 128) % 256 - 128
                weight += (corrupt - stored) * self._scales[tensor]
            yield

    def best_flips(self, tensor: int, gradient: Tensor, count: int) -> list[tuple[float, int]]:
        """Return the bits of a tensor that lower a loss most to first order, each with its fall."""
        gradient = gradient.flatten().float()
        steepest = gradient.abs().topk(min(len(gradient), 16 * count)).indices
        stored = (self._flat[tensor][steepest].float() / self._scales[tensor]).round().long()
        is_set = (stored[:, None] >> torch.arange(BITS, device=stored.device)) & 1
        moves = (1 - 2 * is_set) * stored.new_tensor(_WORTH) * self._scales[tensor]
        falls, bits = (-gradient[steepest, None] * moves).max(dim=1)
        indices = BITS * (self._starts[tensor] + steepest) + bits
        ranked = sorted(zip(falls.tolist(), indices.tolist(), strict=True), reverse=True)
        return ranked[:count]
