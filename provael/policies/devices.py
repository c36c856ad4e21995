"""Choose and check the device that a network runs on."""

import torch

from provael.errors import InputError


def resolve_device(device: str) -> str:
    """`auto` takes CUDA, then Apple's MPS, then the CPU."""
    if device == "auto":
        mps = torch.backends.mps.is_available()
        return "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"policy.device={device} is not available: {reason:.200}") from error
    return device
