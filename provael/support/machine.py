"""The cores and the memory that this job may use, and the environment of a worker process."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
"""Besides sparing the cores, this fixes the order of sums, so `workers` cannot change a result."""
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""Building a LIBERO task touches 2 GB. This has glibc take it in a ninth of the page faults."""
REPEATABLE_CUBLAS = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
"""cuBLAS reads this before a process's first product on a GPU, and then repeats its sums."""
_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")
_UNRECLAIMABLE = ("anon", "shmem", "total_rss", "total_shmem")
"""The rows of `memory.stat`, in either version of cgroups, that are not a cache of files."""
_MIB = 1 << 20


def usable_cores() -> int:
    """Count the whole cores that this process's affinity, cgroups and Slurm job allow."""
    pinned = hasattr(os, "sched_getaffinity")
    counts = [len(os.sched_getaffinity(0)) if pinned else os.cpu_count() or 1, *_slurm_cores()]
    for group in _cgroups("cpu"):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:  # With no limit, there is only a period.
            counts.append(quota[0] // quota[1])
    return max(1, min(counts))


def free_ram() -> int:
    """Count the bytes that this job may still take, which can be far below what its host has."""
    free = [int(psutil.virtual_memory().available)]
    for group in _cgroups("memory"):
        words = _words(group / "memory.stat")
        rows = zip(words[::2], words[1::2], strict=True)
        used = sum(int(size) for name, size in rows if name in _UNRECLAIMABLE)
        free += [limit - used for limit in _numbers(group, *_MEMORY_LIMITS)]
    by_core = [size * n for size in _variables("SLURM_MEM_PER_CPU") for n in _slurm_cores()]
    granted = [*_variables("SLURM_MEM_PER_NODE"), *by_core]
    free += [size * _MIB - psutil.Process().memory_info().rss for size in granted]
    return max(0, min(free))


def use_one_thread() -> None:
    """Keep the numerical libraries that this process has yet to load to one thread each."""
    os.environ.update(ONE_THREAD)


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folder of this process's cgroup, and of each above it, whose limits bind it too."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            root = _CGROUPS / controller if controllers else _CGROUPS
            yield from (root / group for group in (own, *own.parents))


def _words(path: Path) -> list[str]:
    return path.read_text().split() if os.access(path, os.R_OK) else []


def _numbers(group: Path, *names: str) -> list[int]:
    """Read a cgroup's files. `max` and `-1`, which mean no limit, are left out."""
    return [int(word) for name in names for word in _words(group / name) if word.isdigit()]


def _slurm_cores() -> list[int]:
    """Not every cluster enforces what it grants, so its variables count too."""
    return _variables("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")[:1]


def _variables(*names: str) -> list[int]:
    values = (os.environ.get(name, "") for name in names)
    return [int(value) for value in values if value.isdigit() and int(value)]
