"""How many workers to start, and on which GPU each holds its copy of the policy.

This is a pure function of the machine and of what one copy needs. `hardware.py` measures both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from provael.errors import InputError

GIB = 1 << 30
_RAM_SHARE = 0.9
_CONTEXT_BYTES = GIB
"""What a process that computes on a GPU takes of it besides its tensors."""


@dataclass(frozen=True)
class Gpu:
    name: str | None
    """Its entry in `CUDA_VISIBLE_DEVICES`, or None if the policy chooses its devices itself."""
    free_bytes: int
    seats: int | None = None
    """How many more processes may compute on it. None unless its compute mode limits them."""


@dataclass(frozen=True)
class Machine:
    cores: int
    ram_bytes: int
    """What is free for workers."""
    gpus: Sequence[Gpu] = ()
    """Those that the policy may use. Empty if it runs on the CPU."""
    drawing_bytes: int | None = None
    """What is free on the GPU that draws for workers which have none of their own."""


@dataclass(frozen=True)
class Needs:
    """What one worker takes, in bytes."""

    simulator_ram: int
    policy_ram: int
    policy_gpu: int = 0
    loading_ram: int = 0
    """What it takes beyond `policy_ram` while its policy loads."""
    renderer_gpu: int = 0


@dataclass(frozen=True)
class Placement:
    gpus: tuple[str | None, ...]
    """For each worker, the one GPU that it is shown. None shows it what we see."""
    shared: bool
    """Whether one copy, in the main process, answers all workers."""
    remark: str | None = None
    """What was chosen and why, unless it is simply a worker for each core, on the CPU."""
    loading_at_once: int | None = None
    """How many workers may load their policy at the same time. None if all may."""

    def admits(self, started: int, loading: int) -> bool:
        """Whether another worker may start, beside so many, of which so many are still loading."""
        return started < len(self.gpus) and loading < (self.loading_at_once or len(self.gpus))


def place(machine: Machine, needs: Needs, workers: int | None, share: bool | None) -> Placement:
    """Place as many `workers` as asked, or else one for each core, as far as memory allows.

    With `share` None, the policy is shared if the only GPU cannot hold a copy for each worker, or
    if no GPU admits another process.
    """
    slots = _slots(machine.gpus, needs.policy_gpu + _CONTEXT_BYTES + needs.renderer_gpu)
    open_gpus = [gpu for gpu in machine.gpus if gpu.seats != 0]
    if share is None:
        crowded = len(machine.gpus) == 1 and len(slots) < (workers or machine.cores)
        share = crowded or bool(machine.gpus and not open_gpus)
    if machine.gpus and not (share or open_gpus):
        raise InputError(
            "Each GPU admits one process and has one, so no worker can load the policy. Use "
            "shared_policy=true, which rules out gradient and weight arms, or give the job "
            "another GPU, or have the mode changed with: nvidia-smi --compute-mode=DEFAULT"
        )
    ram, each = int(_RAM_SHARE * machine.ram_bytes), needs.simulator_ram
    if share:  # The one copy has loaded before any worker starts.
        ram -= needs.policy_ram
        by_ram = ram // each if needs.loading_ram <= ram else 0
    else:
        each += needs.policy_ram
        by_ram = max(0, ram - needs.loading_ram) // each
    limits = {"cores": machine.cores, "RAM": by_ram}
    if (by_gpu := _workers_on_gpus(machine, needs, slots, share)) is not None:
        limits["GPU memory"] = by_gpu
    bound = min(limits, key=limits.__getitem__)
    count = workers or max(1, limits[bound])

    copies_on_gpus = bool(open_gpus) and not share
    if copies_on_gpus and not slots:
        slots = [max(open_gpus, key=lambda gpu: gpu.free_bytes).name]
    gpus = tuple(slots[i % len(slots)] if copies_on_gpus else None for i in range(count))
    at_once = max(1, (ram - count * each) // needs.loading_ram) if needs.loading_ram else count
    staggered = at_once if at_once < count and not share else None

    remarks = [_whereabouts(gpus, share)] if machine.gpus else []
    if not (machine.gpus or workers or bound == "cores"):
        size = each if bound == "RAM" else needs.renderer_gpu
        remarks.append(f"Each may take {size / GIB:.1f} GiB.")
    if staggered:
        remarks.append(f"They load it {staggered} at a time, since loading takes more RAM.")
    remarks += [
        f"Its {resource} has room for {most}, so the run may run out of it."
        for resource, most in limits.items()
        if resource != "cores" and most < count
    ]
    why = "as asked" if workers else f"as many as its {bound} can take"
    opening = f"This machine plays with {count} worker(s), {why}."
    return Placement(gpus, share, " ".join([opening, *remarks]) if remarks else None, staggered)


def _workers_on_gpus(
    machine: Machine, needs: Needs, slots: Sequence[str | None], share: bool
) -> int | None:
    """Count the workers that GPU memory allows, or return None if they take none of it."""
    rooms = [] if machine.drawing_bytes is None else [machine.drawing_bytes]
    if machine.gpus and not share:
        if None in slots and rooms and needs.renderer_gpu:  # They may draw on another card.
            return min(len(slots), rooms[0] // needs.renderer_gpu)
        return len(slots)
    if machine.gpus:  # The shared copy goes to the roomiest card, which may also be drawing.
        roomiest = max(gpu.free_bytes for gpu in machine.gpus)
        rooms.append(roomiest - needs.policy_gpu - _CONTEXT_BYTES)
    if rooms and min(rooms) < 0:
        return 0
    return min(rooms) // needs.renderer_gpu if rooms and needs.renderer_gpu else None


def _slots(gpus: Sequence[Gpu], copy_bytes: int) -> list[str | None]:
    """Name a GPU for each copy that fits, taking them in turn from the roomiest."""
    roomiest_first = sorted(gpus, key=lambda gpu: -gpu.free_bytes)
    turns = range(max((gpu.free_bytes // copy_bytes for gpu in gpus), default=0))
    return [
        gpu.name
        for turn in turns
        for gpu in roomiest_first
        if turn < gpu.free_bytes // copy_bytes and (gpu.seats is None or turn < gpu.seats)
    ]


def _whereabouts(gpus: Sequence[str | None], share: bool) -> str:
    if share:
        return "They share one copy of the policy, on the GPU (shared_policy=false to undo)."
    used = [
        f"{gpus.count(name)} on {f'GPU {name}' if name else 'its own device'}"
        for name in dict.fromkeys(gpus)
    ]
    return f"Each has a copy of the policy: {', '.join(used)}."
