"""The pocket network: cameras, robot state and text in, a chunk of actions out."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from provael.policies.pocket.language import TextEncoder
from provael.policies.pocket.vision import Eye

FORMAT_VERSION = 1
_METADATA_KEY = "provael.pocket"
_TEXT_WIDTH = 48
_WIDTH = 256


@dataclass(frozen=True)
class Shape:
    """What a checkpoint reads and emits. It is stored in the checkpoint's header."""

    cameras: Sequence[str]
    image_size: int
    state_size: int
    action_size: int
    chunk_size: int


class _Residual(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH)
        )

    def forward(self, input: Tensor) -> Tensor:
        output: Tensor = input + super().forward(input)  # type: ignore[no-untyped-call]
        return output


class PocketNetwork(nn.Module):
    """A flow-matching policy on the straight path x_t = (1 - t) noise + t actions.

    The head predicts the path's end, which gives the velocity (end - x_t) / (1 - t). Actions are
    standardised, so a dimension that the demonstrations never move comes out exactly constant.
    """

    state_mean: Tensor
    state_scale: Tensor
    action_mean: Tensor
    action_scale: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.text = TextEncoder(_TEXT_WIDTH)
        self._eyes = [Eye(shape.image_size, _TEXT_WIDTH) for _ in shape.cameras]
        self.eyes = nn.ModuleList(self._eyes)
        inputs = len(shape.cameras) * Eye.output_size + _TEXT_WIDTH + shape.state_size
        self.trunk = nn.Sequential(nn.Linear(inputs, _WIDTH), _Residual(), _Residual())
        chunk = shape.chunk_size * shape.action_size
        self.noisy = nn.Linear(chunk + 1, _WIDTH)
        self.head = nn.Sequential(_Residual(), _Residual(), nn.Linear(_WIDTH, chunk))
        for name, size in (("state", shape.state_size), ("action", shape.action_size)):
            self.register_buffer(f"{name}_mean", torch.zeros(size))
            self.register_buffer(f"{name}_scale", torch.ones(size))

    def see(self, frames: Tensor) -> list[Tensor]:
        """Map (B, cameras, H, W, 3) frames in 0..255 to each camera's features."""
        return [eye.features(frames[:, camera]) for camera, eye in enumerate(self._eyes)]

    def locate(self, features: Sequence[Tensor], text: Tensor) -> Tensor:
        """Return (B, cameras, N, cells + 1) logits of where each of N encoded texts points."""
        pairs = zip(self._eyes, features, strict=True)
        return torch.stack(
            [eye.logits(seen, eye.query(text).expand(len(seen), -1, -1)) for eye, seen in pairs], 1
        )

    def condition(self, features: Sequence[Tensor], state: Tensor, text: Tensor) -> Tensor:
        """Fuse the cameras' features, a (B, state_size) state and encoded text into (B, width)."""
        views = [eye.read(seen, text) for eye, seen in zip(self._eyes, features, strict=True)]
        state = 2.0 * (state - self.state_mean) / self.state_scale
        context: Tensor = self.trunk(torch.cat([*views, 0.5 * text, state], dim=-1))
        return context

    def denoise(self, context: Tensor, chunk: Tensor, time: Tensor) -> Tensor:
        """Predict the clean standardised chunk from (..., chunk_size, action_size) at (..., 1)."""
        moving = (self.action_scale > 0) * chunk
        noisy = self.noisy(torch.cat([moving.flatten(-2) * time, 4.0 * time], dim=-1))
        clean: Tensor = self.head(context + noisy)
        return clean.view(chunk.shape)

    def forward(
        self, frames: Tensor, state: Tensor, texts: Sequence[str], noise: Tensor, steps: int
    ) -> Tensor:
        """Carry `noise` to actions in [-1, 1] with `steps` Euler steps."""
        context = self.condition(self.see(frames), state, self.text(texts))
        chunk = noise
        for step in range(steps):
            time = torch.full_like(context[:, :1], step / steps)
            chunk = chunk + (self.denoise(context, chunk, time) - chunk) / (steps - step)
        return (chunk * self.action_scale + self.action_mean).clamp(-1.0, 1.0)

    def save(self, path: Path) -> None:
        header = json.dumps({"version": FORMAT_VERSION, "shape": asdict(self.shape)})
        tensors = {name: value.contiguous() for name, value in self.state_dict().items()}
        save_file(tensors, path, metadata={_METADATA_KEY: header})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {}).get(_METADATA_KEY, "{}"))
        if header.get("version") != FORMAT_VERSION:
            raise ValueError(f"its header does not say pocket format {FORMAT_VERSION}")
        with torch.random.fork_rng(devices=[]):
            network = cls(Shape(**header["shape"]))
        network.load_state_dict(load_file(path))
        return network.eval()
