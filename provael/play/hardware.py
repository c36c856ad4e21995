"""Measure the machine, and what a copy of the policy takes of it."""

import gc
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from provael.play.placement import GIB, Gpu, Machine, Needs, Placement, place
from provael.records.run import PlannedArm, PolicyCost, Subject
from provael.support import nvidia
from provael.support.machine import free_ram, usable_cores

_SIMULATOR_RAM = {True: 3 * GIB, False: GIB // 4}
"""By whether the suite draws with OpenGL, as LIBERO does."""
_RENDERER_GPU = int(0.65 * GIB)
BATCHES_ALLOWANCE, GRADIENTS_ALLOWANCE = 1.5, 3.0
"""Allowances over what the probe took on the policy's device. A batch that still does not fit is
split."""
_PROCESS = Path("/proc/self")


class CostMeter:
    """Measures all that happens between its making and `read`: loading a policy, and probing it."""

    def __init__(self) -> None:
        self._began, self._ram = time.monotonic(), psutil.Process().memory_info().rss
        with suppress(OSError):
            (_PROCESS / "clear_refs").write_text("5")  # Linux then forgets the peak so far.
        for index in _gpus_in_use():
            _cuda().reset_peak_memory_stats(index)

    def read(self) -> PolicyCost:
        ram = psutil.Process().memory_info().rss
        return PolicyCost(
            seconds=time.monotonic() - self._began,
            ram_bytes=max(0, ram - self._ram),
            gpu_bytes={index: _cuda().max_memory_reserved(index) for index in _gpus_in_use()},
            loading_bytes=max(0, _peak_ram() - ram),
        )


def placement_for(
    subject: Subject, arms: tuple[PlannedArm, ...], workers: int | None, share: bool | None
) -> Placement:
    """Place workers on this machine as it is now. With `share` None, share where that helps."""
    cost = subject.cost or PolicyCost(seconds=0, ram_bytes=0, gpu_bytes={})
    if cost.gpu_bytes or cost.ram_bytes > GIB:
        gc.collect()  # Or the planner's own copy of the policy would count as taken.
    gradients = any(arm.spec.needs_weights and not arm.not_applicable for arm in arms)
    allowance = GRADIENTS_ALLOWANCE if gradients else BATCHES_ALLOWANCE
    ram = cost.ram_bytes if cost.gpu_bytes else int(allowance * cost.ram_bytes)
    draws_on_gpu = subject.suite.uses_gl and os.environ.get("MUJOCO_GL") != "osmesa"
    needs = Needs(
        simulator_ram=_SIMULATOR_RAM[subject.suite.uses_gl],
        policy_ram=ram,
        policy_gpu=int(allowance * max(cost.gpu_bytes.values(), default=0)),
        loading_ram=max(0, cost.ram_bytes + cost.loading_bytes - ram),
        renderer_gpu=_RENDERER_GPU if draws_on_gpu else 0,
    )
    gpus = _gpus(subject.policy.device, cost)
    machine = Machine(usable_cores(), free_ram(), gpus, _drawing_room() if draws_on_gpu else None)
    cannot_share = subject.policy.sessions or any(arm.spec.needs_weights for arm in arms)
    return place(machine, needs, workers, False if cannot_share else share)


def _peak_ram() -> int:
    """Return the most that this process has held, or 0 where the system does not say."""
    status = (_PROCESS / "status").read_text() if _PROCESS.exists() else ""
    found = re.search(r"VmHWM:\s*(\d+) kB", status)
    return 1024 * int(found[1]) if found else 0


def _gpus(device: str | None, cost: PolicyCost) -> list[Gpu]:
    """List the GPUs that workers may use, opening no CUDA context on any."""
    if not (used := list(cost.gpu_bytes)):
        return []
    cuda = _cuda()
    cuda.empty_cache()
    cards = {card.uuid: card for card in nvidia.cards()}

    def gpu(index: int, name: str | None) -> Gpu:
        if card := cards.get(str(cuda.get_device_properties(index).uuid)):
            return Gpu(name, card.free_bytes, card.seats)
        # The driver does not list a slice of MIG, nor another maker's card.
        return Gpu(name, cuda.mem_get_info(index)[0]) if index in used else Gpu(name, 0, seats=0)

    movable = len(used) == 1 if device == "cuda" else device is None and used == [0]
    if not movable:  # It names a device, or spans several.
        return [min((gpu(index, None) for index in used), key=lambda each: each.free_bytes)]
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = listed.split(",") if listed else [str(index) for index in range(cuda.device_count())]
    return [gpu(index, names[index].strip()) for index in range(cuda.device_count())]


def _drawing_room() -> int | None:
    """Return the free bytes of the card that EGL draws on by default, or None if there is none."""
    if not (cards := nvidia.cards()):
        return None
    named = os.environ.get("MUJOCO_EGL_DEVICE_ID") or os.environ.get("CUDA_VISIBLE_DEVICES", "")
    first = named.partition(",")[0].strip()
    return cards[int(first) if first.isdigit() and int(first) < len(cards) else 0].free_bytes


def _gpus_in_use() -> list[int]:
    """Ask torch only if the policy has started CUDA, so that a run on the CPU never does."""
    if "torch" not in sys.modules or not _cuda().is_initialized():
        return []
    return [index for index in range(_cuda().device_count()) if _cuda().max_memory_reserved(index)]


def _cuda() -> Any:
    return sys.modules["torch"].cuda
