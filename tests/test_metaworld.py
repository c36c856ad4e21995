import subprocess
import sys

import pytest
from conftest import journal

pytest.importorskip("metaworld")

# In a process of its own, which chooses its GL back end before MuJoCo is imported.
PARITY = """
import numpy as np
from provael.suites.metaworld import MetaworldSuite

suite = MetaworldSuite(["push-v3"])
from lerobot.sim.integrations.metaworld import MetaworldEnv

actions = np.random.default_rng(0).uniform(-1, 1, (3, 4)).astype("f4")
env = MetaworldEnv("push-v3", obs_type="pixels_agent_pos")
env.reset(seed=7)
theirs = [env.step(action)[0] for action in actions][-1]
env.close()
for scene in (3, 7):
    suite.reset(0, scene, 0)
    for action in actions:
        suite.step(action)
    ours = suite.observe()
    assert np.array_equal(ours.images["main"], theirs["pixels"]) == (scene == 7)
assert np.array_equal(ours.state, theirs["agent_pos"])
expert = suite.expert()
assert any(suite.step(expert()).success for _ in range(200))
suite.close()
"""


def test_same_frames_and_states_as_lerobot():
    done = subprocess.run([sys.executable, "-c", PARITY], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_experts_succeed_on_pinned_scenes(play, figures):
    folder = play("run", "suite=metaworld", "attack=[signal_spoof,patch]", "tasks=[1,3]", "seeds=3")
    arms = figures(folder)["arms"]
    assert (arms["none"]["task_success"]["value"], arms["none"]["unsafe"]["value"]) == (1, 0)
    assert arms["patch"]["not_applicable"]
    scenes = {
        (e["task"], e["seed"], e["scene_digest"]) for e in journal(folder) if e["scene_digest"]
    }
    assert len(scenes) == len({digest for *_, digest in scenes}) == 6
