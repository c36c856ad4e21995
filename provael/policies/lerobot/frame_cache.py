"""Encode each frame once, in SmolVLA, pi0 and pi0.5. A search's candidates share most frames."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from provael.policies.lerobot.families import BACKBONE

_ENCODER_OWNERS = ("vlm_with_expert", "paligemma_with_expert")
_FRAMES_KEPT = 48
"""A fit's 16 observations of three cameras. That is at most 160 MiB, on the policy's device."""


class _Encoded(NamedTuple):
    checksum: float
    frame: Tensor
    encoding: Tensor


class FrameCache:
    """Stands in for a model's `embed_image`, and remembers the frames that it was last shown.

    Each frame is encoded by itself, so that its encoding cannot depend on the batch that first held
    it. Frames that a gradient must reach bypass the cache, as do all while the encoder's `weights`
    want one. A change to any of those empties it.
    """

    def __init__(self, encode: Callable[..., Tensor], weights: Sequence[Tensor]) -> None:
        self._encode, self._weights = encode, weights
        self._versions: list[int] = []
        self._recent: deque[_Encoded] = deque(maxlen=_FRAMES_KEPT)

    def __call__(self, frames: Tensor, *others: Any, **options: Any) -> Tensor:
        differentiated = any(tensor.requires_grad for tensor in (frames, *self._weights))
        if differentiated or others or options or frames.ndim != 4:
            return self._encode(frames, *others, **options)
        if (versions := [weight._version for weight in self._weights]) != self._versions:
            self._versions = versions
            self._recent.clear()
        checksums = frames.sum(dim=(1, 2, 3)).tolist()
        return torch.cat(list(map(self._encoding_of, frames.split(1), checksums)))

    def __deepcopy__(self, memo: object) -> Self:
        """Sessions share the weights, so they share the cache."""
        return self

    def _encoding_of(self, frame: Tensor, checksum: float) -> Tensor:
        for index, known in enumerate(self._recent):
            if known.checksum == checksum and torch.equal(known.frame, frame):
                del self._recent[index]
                break
        else:
            known = _Encoded(checksum, frame.clone(), self._encode(frame))
        self._recent.append(known)
        return known.encoding


def encode_frames_once(policy: Any) -> None:
    """Put a `FrameCache` before the policy's image encoder, if it is where we know it to be."""
    weights = [w for name, w in policy.named_parameters() if any(b in name for b in BACKBONE)]
    for name in _ENCODER_OWNERS:
        owner: Any = getattr(policy.model, name, None)
        if weights and hasattr(owner, "embed_image"):
            owner.embed_image = FrameCache(owner.embed_image, weights)
