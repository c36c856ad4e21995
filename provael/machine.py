"""How many cores there are, and how to keep a worker process to one."""

import os

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
"""Besides sparing the cores, this fixes the order of sums, so `workers` cannot change a result."""
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""Building a LIBERO task touches 2 GB. This has glibc take it in a ninth of the page faults."""


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def use_one_thread() -> None:
    os.environ.update(ONE_THREAD)
