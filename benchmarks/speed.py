"""`make bench`: throughput, a control step, whole commands, forecasts, a large run and memory.

With PROVAEL_BASELINE set to a checkout of another version, the commands are timed there too.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from provael.compose import configure
from provael.runner import execute
from provael.support.machine import ONE_THREAD

LIBERO = ("suite=libero", "suite.image_size=256", "attack=none", "protocol=v1_pinned")
TASK = 4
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
    loop = [sys.executable, Path(__file__).with_name("lerobot_loop.py"), "2", str(TASK)]
    theirs = float(subprocess.check_output(loop, env=os.environ | ONE_THREAD))
    print(f"lerobot's loop: {theirs:.1f} CPU s an episode")
    rates = []
    for workers in (1, 2):
        samples = watch(f"tasks={TASK}", f"workers={workers}", f"seeds={workers * (1 + EPISODES)}")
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


def timed(
    *arguments: str, checkout: str | None = None, cwd: str | None = None
) -> tuple[float, float]:
    """Return the seconds and the megabytes that a whole command takes."""
    began, environment = (
        time.monotonic(),
        os.environ | ({"PYTHONPATH": checkout} if checkout else {}),
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    words = [sys.executable, "-m", "provael", *arguments]
    with subprocess.Popen(words, env=environment, cwd=cwd, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.monotonic() - began, usage.ru_maxrss / 1e3


def command(*arguments: str) -> str:
    return "{:.1f} s, {:.0f} MB".format(*timed(*arguments))


def one_episode() -> None:
    """Time each whole command, with MLflow, from an empty folder. It is the best of three."""
    checkouts = [None, *filter(None, [os.environ.get("PROVAEL_BASELINE")])]
    for suite in ("stub", "libero"):
        best = dict.fromkeys(checkouts, math.inf)
        for checkout in checkouts * 3:
            with tempfile.TemporaryDirectory() as folder:
                run = (f"suite={suite}", "attack=none", "tasks=0", "seeds=1")
                best[checkout] = min(best[checkout], timed(*run, checkout=checkout, cwd=folder)[0])
        ours, *theirs = best.values()
        against = "".join(f", {ours / each:.0%} of the baseline's {each:.1f} s" for each in theirs)
        print(f"One {suite} episode: {ours:.1f} s{against}")


def step() -> None:
    script = [sys.executable, "-P", Path(__file__).with_name("control_step.py"), str(TASK)]
    for checkout in [None, *filter(None, [os.environ.get("PROVAEL_BASELINE")])]:
        place = {"PYTHONPATH": checkout} if checkout else {}
        found = subprocess.check_output(script, env=os.environ | ONE_THREAD | place, text=True)
        print(f"{'The baseline: ' if checkout else ''}{found.strip()}")


def gym() -> None:
    script = [sys.executable, Path(__file__).with_name("gym_step.py")]
    subprocess.run(script, env=os.environ | ONE_THREAD, check=True)


def forecast() -> None:
    for run in (["suite=reach"], ["suite=libero", "attack=patch_hijack", "tasks=[0,1]", "seeds=3"]):
        with tempfile.TemporaryDirectory() as folder:
            plan = [sys.executable, "-m", "provael", "plan", "--json", *run]
            foreseen = json.loads(subprocess.check_output(plan, cwd=folder))["seconds"]
            took, _ = timed(*run, cwd=folder)
            print(f"{' '.join(run)}: planned {foreseen:.0f} s, took {took:.0f} s")


def scale() -> None:
    stub = ("suite=stub", "attack=paraphrase", "tasks=[0,1]", "tracking.enabled=false")
    for episodes in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            played = command(*stub, f"seeds={episodes // 4}", f"hydra.run.dir={folder}")
            print(
                f"{episodes:,} stub episodes: {played}; their report: {command('report', folder)}"
            )


def rounds() -> None:
    """Play and read 200 rounds that decide nothing, and the same episodes as a fixed run."""
    plugins = Path(__file__).parents[1] / "tests/plugins"
    run = ("--config-dir", str(plugins), "suite=lottery", "suite.scenes=200", "policy=planted")
    run += ("policy.flaw=exits", "policy.share=0.3", "attack=patch", "seeds=200", "workers=1")
    gate = "{name: limit, requirements: {each_attack: {max_asr: 0.3}}}"
    for stop in ("fixed", "decided"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "gate.yaml").write_text(gate)
            words = ("acceptance=gate.yaml", "tracking.enabled=false", "hydra.run.dir=run")
            played, read = (
                _cpu_seconds(*each, cwd=folder)
                for each in ((*run, *words, f"stop={stop}"), ("report", "run"))
            )
            episodes = len(Path(folder, "run/episodes.jsonl").read_text().splitlines())
        print(f"stop={stop}, {episodes} episodes: {played:.1f} CPU s to play, {read:.1f} to read")


def _cpu_seconds(*arguments: str, cwd: str) -> float:
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "provael", *arguments], cwd=cwd, capture_output=True)
    return sum(os.times()[2:4]) - before


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (scale, rounds, one_episode, step, gym, throughput, forecast, memory)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
