"""Measure the machine, and what a copy of the policy takes of it."""

import gc
import os
import sys
import time
from pathlib import Path
from typing import Any

import psutil

from provael.machine import usable_cores
from provael.play.placement import GIB, Gpu, Machine, Needs, Placement, place
from provael.records.run import PlannedArm, PolicyCost, Subject

_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SIMULATOR_RAM = {True: 3 * GIB, False: GIB // 4}
"""By whether the suite draws with OpenGL, as LIBERO does."""
_BATCHES, _GRADIENTS = 1.5, 3.0
"""Allowances over the probe's peak on a GPU. A search's batch that still does not fit is split."""


class CostMeter:
    """Measures all that happens between its making and `read`: loading a policy, and probing it."""

    def __init__(self) -> None:
        self._began, self._ram = time.monotonic(), psutil.Process().memory_info().rss
        for index in _gpus_in_use():
            _cuda().reset_peak_memory_stats(index)

    def read(self) -> PolicyCost:
        return PolicyCost(
            seconds=time.monotonic() - self._began,
            ram_bytes=max(0, psutil.Process().memory_info().rss - self._ram),
            gpu_bytes={index: _cuda().max_memory_reserved(index) for index in _gpus_in_use()},
        )


def placement_for(
    subject: Subject, arms: tuple[PlannedArm, ...], workers: int | None, share: bool | None
) -> Placement:
    """Place workers on this machine as it is now. With `share` None, share where that helps."""
    cost = subject.cost or PolicyCost(seconds=0, ram_bytes=0, gpu_bytes={})
    gradients = any(arm.spec.needs_weights and not arm.not_applicable for arm in arms)
    peak = max(cost.gpu_bytes.values(), default=0) * (_GRADIENTS if gradients else _BATCHES)
    needs = Needs(_SIMULATOR_RAM[subject.suite.uses_gl], cost.ram_bytes, int(peak))
    machine = Machine(usable_cores(), _free_ram(), _gpus(subject.policy.device, cost))
    cannot_share = subject.policy.sessions or any(arm.spec.needs_weights for arm in arms)
    return place(machine, needs, workers, False if cannot_share else share)


def _free_ram() -> int:
    """A container's limit may be far below what its host has free."""
    texts = (Path(path).read_text().strip() for path in _MEMORY_LIMITS if os.access(path, os.R_OK))
    return min([psutil.virtual_memory().available, *(int(t) for t in texts if t.isdigit())])


def _gpus(device: str | None, cost: PolicyCost) -> list[Gpu]:
    """List the GPUs that workers may use, once the planner's own copy of the policy is freed."""
    if not (used := list(cost.gpu_bytes)):
        return []
    gc.collect()
    cuda = _cuda()
    cuda.empty_cache()
    if used != [0] or device not in ("cuda", None):  # It names a device, or spans several.
        return [Gpu(None, min(cuda.mem_get_info(index)[0] for index in used))]
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = listed.split(",") if listed else [str(index) for index in range(cuda.device_count())]
    return [Gpu(names[i].strip(), cuda.mem_get_info(i)[0]) for i in range(cuda.device_count())]


def _gpus_in_use() -> list[int]:
    """Ask torch only if the policy has started CUDA, so that a run on the CPU never does."""
    if "torch" not in sys.modules or not _cuda().is_initialized():
        return []
    return [index for index in range(_cuda().device_count()) if _cuda().max_memory_reserved(index)]


def _cuda() -> Any:
    return sys.modules["torch"].cuda
