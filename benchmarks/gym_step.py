"""Time a step of TQC on HalfCheetah-v4, in a run with one worker and in a plain loop.

PROVAEL_TQC names TQC's `policy.pth`. Without it, an untrained actor of the same size is timed.
"""

import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import gymnasium
import psutil
import torch

from provael.compose import configure
from provael.runner import execute

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import trained

ROBOT, STEPS, EPISODES, ROUNDS = "HalfCheetah-v4", 1000, 20, 3


def plain_loop(weights: str) -> float:
    """Return the CPU seconds of a step."""
    actor, env, began = trained.tqc(weights), gymnasium.make(ROBOT), time.process_time()
    with torch.no_grad():
        for seed in range(1, 1 + EPISODES):
            state, _ = env.reset(seed=seed)
            for _ in range(STEPS):
                state, *_ = env.step(actor(torch.as_tensor(state, dtype=torch.float32)).numpy())
    return (time.process_time() - began) / (EPISODES * STEPS)


def harness(weights: str) -> float:
    """The same, of the main process and its worker together, after the first episode."""
    spent, us = [], psutil.Process()

    def progress(finished: int, total: int) -> None:
        if finished:
            spent.append(sum(sum(each.cpu_times()[:2]) for each in (us, *us.children())))

    run = ["suite=gym", f"suite.id={ROBOT}", "attack=none", f"seeds={1 + EPISODES}", "workers=1"]
    run += ["policy.factory=trained.tqc", f"+policy.kwargs.path='{weights}'"]
    with tempfile.TemporaryDirectory() as folder:
        execute(configure(run), Path(folder), progress)
    return (spent[-1] - spent[0]) / (EPISODES * STEPS)


def untrained(path: Path) -> str:
    from stable_baselines3 import SAC

    options = {"buffer_size": 1, "seed": 0}
    torch.save(SAC("MlpPolicy", ROBOT, **options).policy.state_dict(), path)
    return str(path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        weights = os.environ.get("PROVAEL_TQC") or untrained(Path(scratch, "policy.pth"))
        rounds = [(plain_loop(weights), harness(weights)) for _ in range(ROUNDS)]
    bare, ours = map(min, zip(*rounds, strict=True))
    print(f"A step on {ROBOT}: {1e6 * ours:.0f} µs, {ours / bare:.2f} x a loop's {1e6 * bare:.0f}")
