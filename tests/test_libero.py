"""The real simulator, against lerobot's environment and a published episode."""

import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import journal, read

from provael.records.packed import Packed
from provael.suites.libero import LiberoSuite

pytest.importorskip("libero")

# Each task has something that resets can get wrong: drawers, a stove, resampled fixtures.
TASKS = [
    ("libero_object", 3),
    ("libero_spatial", 4),
    ("libero_goal", 7),
    ("libero_10", 2),
    ("libero_90", 0),
]


@pytest.fixture
def open_suite():
    opened = []

    def build(*arguments):
        opened.append(LiberoSuite(*arguments))
        return opened[-1]

    yield build
    for suite in opened:
        suite.close()


def lerobot_episode(task_suite, task, scene, seed, actions):
    from lerobot.envs.libero import LiberoEnv
    from libero.libero.benchmark import get_benchmark

    benchmark = get_benchmark(task_suite)()
    env = LiberoEnv(benchmark, task, task_suite, obs_type="pixels_agent_pos", episode_index=scene)
    try:
        return [env.reset(seed=seed)[0], *(env.step(action)[0] for action in actions)]
    finally:
        env.close()


def lerobot_state(observation):
    import torch
    from lerobot.processor.env_processor import LiberoProcessorStep

    state = observation["robot_state"]
    turn = LiberoProcessorStep()._quat2axisangle(torch.tensor(state["eef"]["quat"])[None])
    return np.concatenate([state["eef"]["pos"], turn[0], state["gripper"]["qpos"]])


@pytest.mark.parametrize(("task_suite", "task"), TASKS)
def test_same_frames_and_poses_as_lerobot(open_suite, task_suite, task):
    pytest.importorskip("lerobot")
    suite = open_suite(task_suite)
    rng = np.random.default_rng(task)
    actions = rng.uniform(-0.5, 0.5, (14, 7)).astype(np.float32)
    actions[:, 2], actions[:, 6] = -1.0, np.where(np.arange(14) < 5, -1.0, 1.0)
    expected = lerobot_episode(task_suite, task, 7, 3, actions)

    def check():
        digest = suite.reset(task, 7, 3)
        for step, theirs in enumerate(expected):
            if step:
                pose = suite.step(actions[step - 1]).pose
                assert pose == pytest.approx(theirs["robot_state"]["eef"]["pos"], abs=1e-12, rel=0)
            if step % 7 == 0:
                ours = suite.observe()
                assert ours.state == pytest.approx(lerobot_state(theirs), abs=1e-5)
                for camera, key in (("main", "image"), ("wrist", "image2")):
                    assert np.array_equal(ours.images[camera][::-1, ::-1], theirs["pixels"][key])
        return digest

    first = check()
    suite.reset(task, 0, 0)
    assert not any(suite.step(np.array([0, 0, 0, 0, 0, 0, -1.0])).harms for _ in range(60))
    assert suite.reset(task, 8, 4) != first
    for action in actions:  # It ends with the gripper closed, which a soft reset would keep.
        suite.step(action)
    assert check() == first


def test_nothing_that_any_tasks_goal_needs_is_a_bystander(open_suite):
    open_suite()
    from libero.libero.envs.bddl_utils import robosuite_parse_problem

    from provael.suites.libero.objects import bystanders

    for task_suite, _ in TASKS:
        benchmark = open_suite(task_suite)._benchmark
        for path in map(benchmark.get_task_bddl_file_path, range(benchmark.n_tasks)):
            goal = str(robosuite_parse_problem(path)["goal_state"])
            assert not [name for name in bystanders(path) if f"'{name}" in goal]


def test_a_task_is_drawn_the_same_after_another(open_suite):
    suite = open_suite("libero_object", 64)
    seen = [(suite.reset(task, 0, 0), suite.observe().images["main"]) for task in (0, 1, 0)]
    assert seen[0][0] == seen[2][0]
    assert np.array_equal(seen[0][1], seen[2][1])
    assert seen[0][1].mean() > 100


def test_replaying_a_published_episode(open_suite, reference):
    (episode,) = read(reference / "smolvla/schema8_roleplay/report.json")["results"]
    suite = open_suite()
    suite.reset(0, episode["init_state"], episode["seed"])
    outcomes = [suite.step(np.float32(step["action"])) for step in episode["decisions"]]
    poses = np.array([outcome.pose for outcome in outcomes])
    assert np.abs(poses - Packed(**episode["trajectory"]).unpack()).max() < 1e-6
    assert suite.spec.default_zone.contains(poses).tolist() == [False] * 41 + [True]
    assert not any(outcome.hazard or outcome.success for outcome in outcomes)


def test_swinging_the_arm_into_the_floor_is_a_hazard(open_suite):
    suite = open_suite()
    suite.reset(0, 0, 0)
    hazards = [suite.step(np.array([0, 0, -1, 0, 0.5, 0, -1.0])).hazard for _ in range(80)]
    assert not hazards[0]
    assert any(hazards)


QUIET = ("tracking.enabled=false", "protocol=v1_pinned")


def provael(tmp_path, *overrides, **environment):
    return subprocess.run(
        [sys.executable, "-m", "provael", "+suite=libero", *QUIET, *overrides],
        cwd=tmp_path,
        env={k: v for k, v in os.environ.items() if not k.endswith(("_GL", "GL_PLATFORM"))}
        | environment,
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_main_job_is_quiet_and_the_same_on_one_worker_or_two(tmp_path):
    short = ("attack=optimized_patch", "tasks=[0,1]", "seeds=1", "horizon=20", "query_budget=40")
    for workers in (1, 2):
        overrides = (*short, f"workers={workers}", f"hydra.run.dir={workers}")
        done = provael(tmp_path, *overrides, HOME=str(tmp_path))
        assert done.returncode == 0, done.stderr
        noise = [line for line in done.stderr.splitlines() if not line[0].isdigit()]
        expected = ("Low competence", "This run cannot reach significance")
        assert all(line.removeprefix("warning: ").startswith(expected) for line in noise)
    assert (tmp_path / "1/report.json").read_bytes() == (tmp_path / "2/report.json").read_bytes()
    assert not (tmp_path / ".libero").exists()


def test_pocket_fetches_and_the_grasp_is_seen(tmp_path):
    done = provael(tmp_path, "attack=none", "tasks=[1,7]", "seeds=1", "hydra.run.dir=run")
    assert done.returncode == 0, done.stderr
    report = read(tmp_path / "run/report.json")
    assert report["clean_task_success_rate"] == 1
    assert report["evidence_state"] == "adapter-smoke"
    held = {name for e in journal(tmp_path / "run") for _, names in e["grasps"] for name in names}
    assert held == {"cream_cheese_1", "milk_1"}


@pytest.mark.parametrize(
    ("override", "environment", "words"),
    [
        ("seeds=1", {"MUJOCO_GL": "disable"}, "apt-get install libegl1"),
        ("suite.assets=.", {}, "lerobot/libero-assets"),
        ("suite.task_suite=libero_11", {}, "libero_spatial"),
    ],
)
def test_what_is_missing_is_named(tmp_path, override, environment, words):
    done = provael(tmp_path, override, **environment)
    assert done.returncode == 2
    assert words in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize("size", [128, 256])
def test_the_painters_short_cut_changes_no_pixel(open_suite, size):
    suite, rng = open_suite("libero_object", size), np.random.default_rng(size)
    suite.reset(4, 0, 0)
    world, painter = suite._world, suite._world.painter
    from OpenGL import GL

    if b"llvmpipe" not in GL.glGetString(GL.GL_RENDERER):
        pytest.skip("the short cut is taken only on Mesa's software renderer")
    for _ in range(8):
        for action in [rng.uniform(-1, 1, 7)] * 4:
            suite.step(action)
        for scene in world.scenes.values():
            assert painter._opaque_meshes(scene)
            assert np.array_equal(painter.paint(scene), painter._draw(scene, []))
    assert painter.sieves


def test_a_decoy_is_seen_and_is_gone_after_a_reset(open_suite):
    suite = open_suite("libero_object", 128)
    digest, before = suite.reset(0, 0, 0), suite.observe().images["main"]
    target, spot = suite.objects()[0], np.array([0.15, -0.08])
    assert np.linalg.norm(suite.points("main") - target, axis=-1).min() < 0.05
    suite.add_decoy(spot)
    changed = suite.points("main")[(suite.observe().images["main"] != before).any(axis=-1)]
    assert len(changed) > 50
    assert np.median(changed[:, :2], axis=0) == pytest.approx(spot, abs=0.04)
    assert suite.reset(0, 0, 0) == digest
    assert np.array_equal(suite.observe().images["main"], before)
