"""Time LIBERO's control step against its 25 bare `mj_step`s, along pocket's own episodes."""

import copy
import sys
import time

from provael.policies.pocket.policy import PocketPolicy
from provael.suites.libero import LiberoSuite

STEPS, CHUNK, SUBSTEPS, SCENES = 280, 10, 25, 3


def main(task: int) -> None:
    suite, policy = LiberoSuite("libero_object", 128), PocketPolicy("libero", CHUNK)
    import mujoco  # Only now, when the suite has chosen a GL back end.

    ours = bare = 0.0
    for scene in range(SCENES):
        suite.reset(task, scene, scene)
        world = suite._playing()
        for step in range(0, STEPS, CHUNK):
            actions, twin = policy.act([suite.observe()], [step])[0], copy.copy(world.data)
            controls, states = [], []
            for action in actions:
                states.append((world.data.qpos.copy(), world.data.qvel.copy()))
                began = time.process_time()
                suite.step(action)
                ours += time.process_time() - began
                controls.append(world.data.ctrl.copy())
            for state, control in zip(states, controls, strict=True):
                twin.qpos, twin.qvel, twin.ctrl = *state, control
                began = time.process_time()
                mujoco.mj_step(world.model, twin, SUBSTEPS)
                bare += time.process_time() - began
    suite.close()
    each = 1e3 / (SCENES * STEPS)
    print(
        f"A control step: {each * ours:.2f} ms, {ours / bare:.2f} x its bare {each * bare:.2f} ms"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]))
