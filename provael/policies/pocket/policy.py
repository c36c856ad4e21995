"""The pocket network behind the `Policy` interface."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import PositiveInt, validate_call
from safetensors import SafetensorError

from provael.arrays import Floats
from provael.errors import InputError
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
        flow_steps: PositiveInt = 4,
        device: str = "cpu",
    ) -> None:
        bundled = {path.stem: path for path in sorted(WEIGHTS.glob("*.safetensors"))}
        path = bundled.get(checkpoint, Path(checkpoint).expanduser())
        if not path.is_file():
            raise InputError(
                f"pocket has no weights for {checkpoint!r}. It ships them for the suites "
                f"{', '.join(bundled)}; or set policy.checkpoint to a .safetensors file."
            )
        try:
            self._network = PocketNetwork.load(path)
        except (SafetensorError, ValueError, RuntimeError) as error:
            raise InputError(f"{path} is not a whole pocket checkpoint: {error}") from error
        try:
            self._network.to(device)
        except (RuntimeError, AssertionError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"policy.device={device} is not available: {reason}") from error
        self._device, self._flow_steps = device, flow_steps
        shape = self._network.shape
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
            fixture=True,
            head="flow",
            checkpoint=f"pocket/{path.stem}",
            weights_digest=hashlib.sha256(path.read_bytes()).hexdigest(),
            processors_digest=digest_of({"resize": ["area", shape.image_size]} | scales),
            device=device,
            precision="fp32",
        )

    @torch.inference_mode()
    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        shape = self._network.shape
        size = (shape.chunk_size, shape.action_size)
        frames = [
            [shrink(observation.images[camera], shape.image_size) for camera in shape.cameras]
            for observation in observations
        ]
        actions = self._network(
            self._tensor(frames),
            self._tensor([observation.state for observation in observations]),
            [observation.instruction for observation in observations],
            self._tensor([np.random.default_rng(seed).standard_normal(size) for seed in seeds]),
            self._flow_steps,
        )
        return np.asarray(actions.cpu())

    def _tensor(self, rows: Sequence[object]) -> torch.Tensor:
        return torch.from_numpy(np.array(rows)).to(self._device, torch.float32)
