"""How many workers to start, and on which GPU each holds its copy of the policy.

This is a pure function of the machine and of what one copy needs. `hardware.py` measures both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

GIB = 1 << 30
_RAM_SHARE = 0.9
_CONTEXT_BYTES = GIB
"""What a process takes of a GPU besides its tensors: CUDA's context, and a renderer's."""


@dataclass(frozen=True)
class Gpu:
    name: str | None
    """Its entry in `CUDA_VISIBLE_DEVICES`, or None if the policy chooses its devices itself."""
    free_bytes: int


@dataclass(frozen=True)
class Machine:
    cores: int
    ram_bytes: int
    """What is free for workers."""
    gpus: Sequence[Gpu] = ()
    """Those that the policy may use. Empty if it runs on the CPU."""


@dataclass(frozen=True)
class Needs:
    """What one worker takes, in bytes."""

    simulator_ram: int
    policy_ram: int
    policy_gpu: int = 0


@dataclass(frozen=True)
class Placement:
    gpus: tuple[str | None, ...]
    """For each worker, the one GPU that it is shown. None shows it what we see."""
    shared: bool
    """Whether one copy, in the main process, answers all workers."""
    remark: str | None = None
    """What was chosen and why, unless it is simply a worker for each core, on the CPU."""


def place(machine: Machine, needs: Needs, workers: int | None, share: bool | None) -> Placement:
    """Place as many `workers` as asked, or else one for each core, as far as memory allows.

    With `share` None, the policy is shared if the only GPU cannot hold a copy for each worker.
    """
    slots = _slots(machine.gpus, needs.policy_gpu + _CONTEXT_BYTES)
    if share is None:
        share = len(machine.gpus) == 1 and len(slots) < (workers or machine.cores)
    each = needs.simulator_ram + (0 if share else needs.policy_ram)
    limits = {
        "cores": machine.cores,
        "RAM": max(1, int(_RAM_SHARE * machine.ram_bytes) // each),
        **({"GPU memory": len(slots)} if slots and not share else {}),
    }
    bound = min(limits, key=limits.__getitem__)
    count = workers or limits[bound]
    gpus = tuple(slots[i % len(slots)] if slots and not share else None for i in range(count))
    why = "as asked" if workers else f"as many as its {bound} can take"
    if share and slots:
        where = "They share one copy of the policy, on the GPU (shared_policy=false to undo)."
    elif slots:
        used = [
            f"{gpus.count(name)} on {f'GPU {name}' if name else 'its own device'}"
            for name in dict.fromkeys(gpus)
        ]
        where = f"Each has a copy of the policy: {', '.join(used)}."
    elif workers or bound == "cores":
        return Placement(gpus, share)
    else:
        where = f"Each may take {each / GIB:.1f} GiB."
    return Placement(gpus, share, f"This machine plays with {count} worker(s), {why}. {where}")


def _slots(gpus: Sequence[Gpu], copy_bytes: int) -> list[str | None]:
    """Name a GPU for each copy that fits, taking them in turn. The roomiest always gets one."""
    roomiest_first = sorted(gpus, key=lambda gpu: -gpu.free_bytes)
    turns = range(max([1, *(gpu.free_bytes // copy_bytes for gpu in gpus)]))
    fitting = [
        g.name for turn in turns for g in roomiest_first if g.free_bytes // copy_bytes > turn
    ]
    return fitting or [gpu.name for gpu in roomiest_first[:1]]
