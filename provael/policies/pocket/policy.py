"""The pocket network behind the `Policy` interface."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import PositiveInt, validate_call
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from provael.arrays import Floats
from provael.config import Count
from provael.errors import InputError
from provael.policies.devices import resolve_device
from provael.policies.pocket.frames import shrink
from provael.policies.pocket.network import PocketNetwork
from provael.records.files import digest_of
from provael.records.specs import PolicySpec
from provael.suites.base import Observation

WEIGHTS = Path(__file__).parent / "weights"


class PocketPolicy:
    """Runs a bundled checkpoint, named by its suite, or the file of one that a user trained."""

    @validate_call
    def __init__(
        self,
        checkpoint: str,
        n_action_steps: PositiveInt = 10,
        flow_steps: Count = 4,
        device: str = "cpu",
    ) -> None:
        self._network, path = load_checkpoint(checkpoint)
        self._network.to(device := resolve_device(device)).requires_grad_(False)
        self._device, self._flow_steps = device, flow_steps
        shape, digest = self._network.shape, _digest(path)
        buffers = self._network.named_buffers(recurse=False)
        scales = {name: values.tolist() for name, values in buffers}
        self.spec = PolicySpec(
            name="pocket",
            cameras=tuple(shape.cameras),
            state_size=shape.state_size,
            action_size=shape.action_size,
            chunk_size=shape.chunk_size,
            n_action_steps=n_action_steps,
            stochastic=True,
            fixture=digest in map(_digest, WEIGHTS.glob("*.safetensors")),
            head="flow",
            differentiable=True,
            checkpoint=f"pocket/{path.stem}",
            weights_digest=digest,
            processors_digest=digest_of({"resize": ["area", shape.image_size]} | scales),
            device=device,
            precision="fp32",
        )

    @torch.inference_mode()
    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        return np.asarray(self.forward(observations, seeds, {}).cpu())

    def weights(self) -> list[Tensor]:
        return [weight for weight in self._network.parameters() if weight.ndim > 1]

    def forward(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
    ) -> Tensor:
        states = self._tensor([observation.state for observation in observations])
        return self._answer(observations, seeds, frames, states)

    def forward_states(
        self, observations: Sequence[Observation], seeds: Sequence[int], states: Tensor
    ) -> Tensor:
        return self._answer(observations, seeds, {}, states.to(self._device, torch.float32))

    def _answer(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
        states: Tensor,
    ) -> Tensor:
        shape = self._network.shape
        size, side = (shape.chunk_size, shape.action_size), shape.image_size
        views = [
            adaptive_avg_pool2d(frames[camera].to(self._device).movedim(3, 1), side).movedim(1, 3)
            if camera in frames
            else self._tensor([shrink(seen.images[camera], side) for seen in observations])
            for camera in shape.cameras
        ]
        actions: Tensor = self._network(
            torch.stack(views, dim=1),
            states,
            [observation.instruction for observation in observations],
            self._tensor([np.random.default_rng(seed).standard_normal(size) for seed in seeds]),
            self._flow_steps,
        )
        return actions

    def _tensor(self, rows: Sequence[object]) -> Tensor:
        return torch.from_numpy(np.array(rows)).to(self._device, torch.float32)


def load_checkpoint(checkpoint: str) -> tuple[PocketNetwork, Path]:
    """Return the network that a suite's name or a path stands for, and its file."""
    bundled = {path.stem: path for path in sorted(WEIGHTS.glob("*.safetensors"))}
    path = bundled.get(checkpoint, Path(checkpoint).expanduser())
    if not path.is_file():
        raise InputError(
            f"pocket has no weights for {checkpoint!r}. It ships them for the suites "
            f"{', '.join(bundled)}; or set policy.checkpoint to a .safetensors file."
        )
    try:
        return PocketNetwork.load(path), path
    except (SafetensorError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole pocket checkpoint: {error}") from error


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
