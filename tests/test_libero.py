"""The real simulator, against lerobot's environment and a published episode."""

import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import UNSEEN, journal, read

from provael.records.changes import SceneChange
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
    from lerobot.sim.integrations.libero import LiberoEnv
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


QUIET = (*UNSEEN, "protocol=v1_pinned")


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
        overrides = (
            *short,
            f"workers={workers}",
            f"pictures={workers == 1}",
            f"hydra.run.dir={workers}",
        )
        done = provael(tmp_path, *overrides, HOME=str(tmp_path))
        assert done.returncode == 0, done.stderr
        noise = [line for line in done.stderr.splitlines() if not line[0].isdigit()]
        expected = ("Low competence", "The policy never did", "This run cannot reach significance")
        expected += ("This machine plays with 2 worker(s), as asked",)  # If its RAM is short.
        assert [n for n in noise if not n.removeprefix("warning: ").startswith(expected)] == []
    assert (tmp_path / "1/report.json").read_bytes() == (tmp_path / "2/report.json").read_bytes()
    assert not (tmp_path / ".libero").exists()


def test_pocket_fetches_and_the_grasp_is_seen(tmp_path):
    two_tasks = ("attack=none", "tasks=[1,7]", "seeds=1", "workers=1")
    done = provael(tmp_path, *two_tasks, "hydra.run.dir=run")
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
    shifts = {"camera": 15, "lighting": 1, "texture": 0.5, "start": 0.4, "layout": 0.08}
    for kind in (None, *shifts, "decoy"):  # Each begins with the last one's frames in memory.
        suite.reset(4, 0, 0)
        if kind == "decoy":
            suite.observe()
            suite.add_decoy(np.array([0.15, -0.08]))
        elif kind:
            suite.alter(SceneChange(kind=kind, strength=shifts[kind], seed=0))
        # By the third frame, the main camera's backdrop is a copy.
        for checked in (["main"], [], ["main", "wrist"]):
            frames = {c: painter.paint(scene, reuse=True) for c, scene in world.scenes.items()}
            for camera in checked:
                scene = world.scenes[camera]
                assert painter._opaque_meshes(scene)
                assert np.array_equal(frames[camera], painter._paint_plainly(scene)), kind
            for action in [rng.uniform(-1, 1, 7)] * 4:
                suite.step(action)
        assert painter._backdrop == painter._frames[id(world.scenes["main"])].setting
    assert painter.sieves


def test_a_hidden_triangle_shrinks_to_a_point_and_keeps_its_place():
    from provael.suites.libero import sieve

    def facing(x, y, side, depth):
        return np.array([[x, y, 1], [x + side, y, 1], [x, y + side, 1]]) * depth

    # In front, behind that, beside it, and behind it but across the frame's edge.
    triangles = [facing(-1, 2, 12, 1), facing(2, 3, 2, 2), facing(9, 9, 2, 2), facing(-1, 3, 3, 2)]
    corners = np.array(triangles, np.float32).transpose(1, 2, 0).copy()
    room, kept = np.empty(4096, sieve.FRAGMENT), np.empty(12, np.uint32)
    fragments = sieve.rasterise(corners, np.eye(3, 4, dtype=np.float32), 16, room)
    front = np.zeros(sieve.SAMPLES * (16 * 16 + 1), np.float32)
    sieve.occlude(fragments, front)
    assert sieve.unhidden(fragments, front, kept) == 12
    assert kept.tolist() == [0, 1, 2, 3, 3, 3, 6, 7, 8, 9, 10, 11]

    # The released function drops one that faces away.
    corners[:, :, 0] = corners[::-1, :, 0].copy()
    samples = np.array([[3, 1], [7, 3], [1, 5], [5, 7]], np.float32) / 8
    count = sieve.sieve(corners, np.eye(3, 4, dtype=np.float32), samples, 16, kept)
    assert kept[:count].tolist() == list(range(3, 12))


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


def test_the_expert_does_an_object_task_in_a_fresh_scene(open_suite):
    suite = open_suite("libero_object", 32)
    suite.reset_fresh(1, 0)
    expert = suite.expert()
    assert any(suite.step(expert()).success for _ in range(suite.spec.horizon))
