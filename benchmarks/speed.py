"""`make bench`: throughput beside lerobot, a large stub run, and a worker's memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from provael.compose import configure
from provael.machine import ONE_THREAD
from provael.runner import execute

LIBERO = ("suite=libero", "suite.image_size=256", "attack=none", "protocol=v1_pinned")
EPISODES = 6  # For each worker, after its first.


class Sample(NamedTuple):
    clock: float
    cpu: float
    megabytes: float


def watch(*overrides: str) -> list[Sample]:
    """Play a run, and measure it and its workers as each episode finishes."""
    samples, us = [], psutil.Process()

    def progress(finished: int, total: int) -> None:
        if finished:
            workers = us.children()
            cpu = sum(sum(process.cpu_times()[:2]) for process in (us, *workers))
            samples.append(Sample(time.monotonic(), cpu, workers[0].memory_info().rss / 1e6))

    with tempfile.TemporaryDirectory() as folder:
        execute(
            configure([*LIBERO, "termination=fixed_horizon", *overrides]), Path(folder), progress
        )
    return samples


def throughput() -> None:
    loop = [sys.executable, Path(__file__).with_name("lerobot_loop.py"), "2"]
    theirs = float(subprocess.check_output(loop, env=os.environ | ONE_THREAD))
    print(f"lerobot's loop: {theirs:.1f} CPU s an episode")
    rates = []
    for workers in (1, 2):
        samples = watch("tasks=0", f"workers={workers}", f"seeds={workers * (1 + EPISODES)}")
        first, last, count = samples[workers - 1], samples[-1], workers * EPISODES
        rates.append(60 * count / (last.clock - first.clock))
        ours = (last.cpu - first.cpu) / count
        print(
            f"{workers} worker(s): {ours:.2f} CPU s an episode, {theirs / ours:.1f} x lerobot; "
            f"{rates[-1]:.1f} episodes a minute, {rates[-1] / rates[0]:.2f} x one worker"
        )


def memory() -> None:
    samples = watch("seeds=10", "horizon=20", "workers=1")
    print("A worker's MB after each task:", *(f"{s.megabytes:.0f}" for s in samples[9::10]))


def command(*arguments: str) -> str:
    began = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "provael", *arguments], **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{time.monotonic() - began:.1f} s, {usage.ru_maxrss / 1e3:.0f} MB"


def scale() -> None:
    stub = ("suite=stub", "attack=paraphrase", "tasks=[0,1]", "tracking.enabled=false")
    for episodes in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            played = command(*stub, f"seeds={episodes // 4}", f"hydra.run.dir={folder}")
            print(
                f"{episodes:,} stub episodes: {played}; their report: {command('report', folder)}"
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scale, throughput, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
