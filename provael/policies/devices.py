"""Choose and check the device that a network runs on."""

import logging
import os

import torch

from provael.errors import InputError
from provael.support import nvidia
from provael.support.machine import REPEATABLE_CUBLAS

_log = logging.getLogger(__name__)


def resolve_device(device: str) -> str:
    """Check that `device` works, and return it. `auto` takes CUDA, then Apple's MPS, then the CPU.

    `cuda` with no index comes to mean, on this thread, the card with the most free memory.
    """
    if device == "auto":
        mps = torch.backends.mps.is_available()
        device = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
        if device == "cpu" and (trouble := unusable_gpu() or _slurm_job_without_gpu()):
            _log.warning("The policy runs on the CPU. %s policy.device=cpu accepts that.", trouble)
    try:
        if device.startswith("cuda") and torch.cuda.is_available():
            for name, value in REPEATABLE_CUBLAS.items():
                os.environ.setdefault(name, value)
            if device == "cuda" and torch.cuda.device_count() > 1:
                torch.cuda.set_device(_roomiest())
        torch.zeros(1, device=device).add(1)  # A card too old for this torch fails at a kernel.
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        mend = unusable_gpu() or "Free the device, or install a torch that supports it."
        raise InputError(
            f"policy.device={device} is not available: {reason:.200}. {mend} Or set "
            "policy.device=cpu."
        ) from error
    return device


def unusable_gpu() -> str | None:
    """If this machine has an NVIDIA GPU that torch cannot use, give the cause and the mend."""
    cause = None if torch.cuda.is_available() else nvidia.why_unusable(torch.version.cuda)
    return cause and f"There is a GPU, but torch cannot use it. {cause}"


def _slurm_job_without_gpu() -> str | None:
    in_a_job = "SLURM_JOB_ID" in os.environ
    return "This Slurm job has no GPU. With launcher=slurm, add gpus=1." if in_a_job else None


def _roomiest() -> int:
    """Return torch's index of the card with the most free memory, of those that will take us."""
    room = {c.uuid: c.free_bytes for c in nvidia.cards() if c.seats != 0 or c.ours}
    indices = range(torch.cuda.device_count())
    return max(indices, key=lambda i: room.get(str(torch.cuda.get_device_properties(i).uuid), 0))
