"""Factories for `policy=function` that read the published weights of TQC and DAPG."""

import io
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def tqc(path: str) -> nn.Module:
    """The deterministic actor in the `policy.pth` of a Stable-Baselines3 TQC or SAC model."""
    stored = torch.load(path, map_location="cpu", weights_only=True)
    first, second, mean = (
        _linear(stored[f"actor.{name}.weight"], stored[f"actor.{name}.bias"])
        for name in ("latent_pi.0", "latent_pi.2", "mu")
    )
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), mean, nn.Tanh())


class Dapg(nn.Module):
    """The mean action of one of DAPG's pickled policies."""

    def __init__(self, path: str) -> None:
        super().__init__()
        with Path(path).open("rb") as file:
            policy = _ArraysOnly(file).load()
        values = policy.trainable_params  # Three layers' weights and biases, and a log SD.
        first, second, mean = (_linear(*values[at : at + 2]) for at in (0, 2, 4))
        self.network = nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), mean)
        for name in ("in_shift", "in_scale", "out_shift", "out_scale"):
            self.register_buffer(name, getattr(policy.model, name))

    def forward(self, states: Tensor) -> Tensor:
        normalised = (states - self.in_shift) / (self.in_scale + 1e-8)
        return self.network(normalised) * self.out_scale + self.out_shift


class _Inert:
    """Stands for any class or function that a pickle names. It only holds attributes."""

    def __init__(self, *arguments: object) -> None:
        pass


class _ArraysOnly(pickle.Unpickler):
    """Builds arrays and tensors, and runs no other code that the file names."""

    _ALLOWED = {
        "OrderedDict": OrderedDict,
        "ndarray": np.ndarray,
        "dtype": np.dtype,
        "_reconstruct": np._core.multiarray._reconstruct,
        "_rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
        "_rebuild_parameter": torch._utils._rebuild_parameter,
        "_load_from_bytes": lambda data: torch.load(io.BytesIO(data), weights_only=True),
    }

    def find_class(self, module: str, name: str) -> Any:
        return self._ALLOWED.get(name, _Inert)


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer
