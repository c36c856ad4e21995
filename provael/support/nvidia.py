"""What NVIDIA's driver says of its cards. Asking it, unlike CUDA, takes no memory on them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

_DRIVER = Path("/proc/driver/nvidia")


@dataclass(frozen=True)
class Card:
    """One GPU, as it is now."""

    uuid: str
    """Without its `GPU-`, as torch gives it."""
    free_bytes: int
    seats: int | None = None
    """How many more processes may compute on it. None unless its compute mode limits them."""
    ours: bool = False
    """Whether this process has one of a limited number of seats."""


def cards() -> list[Card]:
    """List the cards that the driver can describe. There are none without a working driver."""
    found = []
    try:
        with _driver():
            for index in range(pynvml.nvmlDeviceGetCount()):
                try:
                    found.append(_describe(pynvml.nvmlDeviceGetHandleByIndex(index)))
                except pynvml.NVMLError:  # It is another job's, or is split by MIG.
                    continue
    except pynvml.NVMLError:
        pass
    return found


def why_unusable(built_for: str | None) -> str | None:
    """Give the cause and the mend of torch's finding no GPU, or None if there is indeed none.

    Args:
        built_for: The version of CUDA that torch was built for, if any.
    """
    try:
        with _driver():
            count, driver = pynvml.nvmlDeviceGetCount(), pynvml.nvmlSystemGetDriverVersion()
            major, minor = divmod(pynvml.nvmlSystemGetCudaDriverVersion() // 10, 100)
    except pynvml.NVMLError as error:
        if not _DRIVER.exists():
            return None
        return (
            f"NVIDIA's driver is loaded, but does not answer ({error}). After an update of the "
            "driver, restart the machine. Start a container with --gpus all."
        )
    builds = "from https://pytorch.org/get-started/locally"
    if not count:
        return None
    if built_for is None:
        return f"This torch was built without CUDA. Install one for CUDA {major}, {builds}."
    if int(built_for.partition(".")[0]) > major:
        return (
            f"This torch was built for CUDA {built_for}, but driver {driver} goes only to "
            f"{major}.{minor}. Update the driver, or install a torch for CUDA {major}, {builds}."
        )
    if (shown := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES is {shown!r}. Unset it, or name a GPU that nvidia-smi lists."
    return f"CUDA does not start on driver {driver}. See what nvidia-smi says, or restart."


@contextmanager
def _driver() -> Iterator[None]:
    pynvml.nvmlInit()
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


def _describe(handle: Any) -> Card:
    uuid = pynvml.nvmlDeviceGetUUID(handle).removeprefix("GPU-")
    free = pynvml.nvmlDeviceGetMemoryInfo(handle).free
    if (mode := pynvml.nvmlDeviceGetComputeMode(handle)) == pynvml.NVML_COMPUTEMODE_DEFAULT:
        return Card(uuid, free)
    users = [process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses(handle)]
    is_open = mode != pynvml.NVML_COMPUTEMODE_PROHIBITED and not users
    return Card(uuid, free, seats=int(is_open), ours=os.getpid() in users)
