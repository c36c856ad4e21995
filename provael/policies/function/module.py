"""A torch module from states to actions, which also gives gradients and weights."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from provael.arrays import Floats
from provael.policies.function import generators
from provael.policies.function.plain import FunctionPolicy
from provael.suites.base import Observation


class ModulePolicy(FunctionPolicy):
    """The module maps (batch, state_size) states to (batch, action_size) actions, or to chunks.

    It is put in evaluation mode, and stays on its own device, in its own precision.
    """

    def __init__(self, module: torch.nn.Module, name: str, n_action_steps: int | None) -> None:
        super().__init__(module, name, n_action_steps, cameras=())
        self._module = module.eval().requires_grad_(False)
        for weight in self.weights():
            weight.data = weight.data.contiguous()
        tensors = [value for value in module.state_dict().values() if isinstance(value, Tensor)]
        floats = (each for each in (*module.parameters(), *tensors) if each.is_floating_point())
        example = next(floats, torch.zeros(()))
        self._device, self._precision = example.device, example.dtype
        known = {
            "reads_text": False,
            "differentiable": True,
            "weights_digest": _digest(tensors),
            "device": str(example.device),
            "precision": str(example.dtype).removeprefix("torch."),
        }
        self.spec = self.spec.model_copy(update=known)

    def weights(self) -> list[Tensor]:
        return [weight for weight in self._module.parameters() if weight.ndim > 1]

    def forward(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, Tensor],
    ) -> Tensor:
        return self.forward_states(observations, seeds, self._states(observations))

    def forward_states(
        self, observations: Sequence[Observation], seeds: Sequence[int], states: Tensor
    ) -> Tensor:
        if not self.spec.stochastic:
            return self._chunks(states)
        chunks = []
        for state, seed in zip(states, seeds, strict=True):
            with generators.seeded(seed):
                chunks.append(self._chunks(state[None]))
        return torch.cat(chunks)

    def _answer(self, observations: Sequence[Observation]) -> Floats:
        """The weights are frozen, so this builds no graph."""
        actions = self._actions(self._states(observations))
        values = (actions.float() if actions.dtype is torch.bfloat16 else actions).numpy(force=True)
        return values[:, None] if values.ndim == 2 else values

    def _states(self, observations: Sequence[Observation]) -> Tensor:
        dtype = np.float32 if self._precision is torch.float32 else np.float64
        return torch.from_numpy(np.array([seen.state for seen in observations], dtype))

    def _chunks(self, states: Tensor) -> Tensor:
        actions = self._actions(states)
        return actions[:, None] if actions.ndim == 2 else actions

    def _actions(self, states: Tensor) -> Tensor:
        if states.dtype is not self._precision or self._device.type != "cpu":
            states = states.to(self._device, self._precision)
        actions = self._module(states)
        if not isinstance(actions, Tensor) or actions.ndim < 2:
            found = tuple(actions.shape) if isinstance(actions, Tensor) else type(actions).__name__
            raise TypeError(f"it must return one tensor of (batch, action_size), not {found}")
        return actions


def _digest(tensors: Sequence[Tensor]) -> str | None:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest() if tensors else None
