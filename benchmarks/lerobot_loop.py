"""The plain loop that we are measured against. It prints the CPU seconds that an episode takes."""

import sys
import time

import numpy as np

from provael.policies.pocket.policy import PocketPolicy
from provael.suites.base import Observation
from provael.suites.libero.bootstrap import load_libero, quiet

STEPS, CHUNK = 280, 10


def main(episodes: int, task: int = 0) -> float:
    load_libero()
    import torch
    from lerobot.processor.env_processor import LiberoProcessorStep
    from lerobot.sim.integrations.libero import LiberoEnv
    from libero.libero.benchmark import get_benchmark

    policy, angles = PocketPolicy("libero", CHUNK), LiberoProcessorStep()._quat2axisangle
    env = LiberoEnv(
        get_benchmark("libero_object")(), task, "libero_object", obs_type="pixels_agent_pos"
    )
    env.reset(seed=0)  # Neither side's start-up is counted.
    began = time.process_time()
    for seed in range(episodes):
        seen, _ = env.reset(seed=seed)
        for step in range(STEPS):
            if step % CHUNK == 0:
                hand, fingers = (seen["robot_state"][part] for part in ("eef", "gripper"))
                turn = angles(torch.tensor(hand["quat"])[None])[0]
                state = np.concatenate([hand["pos"], turn, fingers["qpos"]])
                frames = [frame[::-1, ::-1] for frame in seen["pixels"].values()]
                images = dict(zip(("main", "wrist"), frames, strict=True))
                chunk = policy.act([Observation(images, state, env.task_description)], [step])[0]
            # `LiberoEnv.step` itself would reset at the task's success, short of 280 steps.
            seen = env._format_raw_obs(env._env.step(chunk[step % CHUNK])[0])
    spent = time.process_time() - began
    env.close()
    return spent / episodes


if __name__ == "__main__":
    with quiet():
        seconds = main(*map(int, sys.argv[1:]))
    print(seconds)
