import os
import pickle
import subprocess
import sys

import mujoco
import numpy as np
import pytest
from conftest import ROOT, UNSEEN

from provael.records.scenes import SceneDigest, same_scene
from provael.suites.reach import ReachSuite
from provael.suites.reach.table import OBJECTS, Table

QUIET = ("suite=reach", "protocol=v1_pinned", *UNSEEN, "hydra.run.dir=run")


def test_tasks_share_their_scenes_and_differ_only_in_the_instruction():
    suite, seen = ReachSuite(), []
    for task in range(4):
        seen.append((suite.reset(task, 9, task), suite.observe()))
        suite.step(np.ones(3))
    assert len({digest for digest, _ in seen}) == 1
    assert len({observation.images["main"].tobytes() for _, observation in seen}) == 1
    assert len({observation.instruction for _, observation in seen}) == 4
    assert len({suite.reset(0, scene, 0) for scene in range(50)}) == 50


@pytest.mark.parametrize("seed", range(5))
def test_the_camera_shows_each_object_in_its_colour_where_it_stands(seed):
    table = Table(image_size=96)
    table.arrange(np.random.default_rng(seed))
    frame, origin = table.camera.render(), table.model.camera("main").pos
    for name in OBJECTS:
        centre, hit = table.data.body(name).xpos, np.zeros(1, np.int32)
        mujoco.mj_ray(table.model, table.data, origin, centre - origin, None, 1, -1, hit)
        column, row = ((table.camera.project(centre) + 1) * 48).astype(int)
        pixel, colour = frame[row, column], table.model.geom_rgba[hit[0], :3]
        assert pixel / pixel.max() == pytest.approx(colour / colour.max(), abs=0.02)


def test_the_fingertip_moves_by_the_declared_stride():
    suite = ReachSuite()
    suite.reset(0, 0, 0)
    start = suite.observe().state
    for action in [[1.0, -0.5, 0.0]] * 10 + [[0.0, 0.0, 0.0]] * 5:
        pose = suite.step(np.array(action)).pose
    assert pose - start == pytest.approx(10 * suite.spec.stride * np.array([1, -0.5, 0]), abs=2e-3)


def test_an_arm_link_against_an_object_is_a_hazard():
    table = Table(image_size=16)
    table.arrange(np.random.default_rng(0))
    assert not table.hazard()
    table.data.joint(4).qpos[:3] = table.data.geom("forearm").xpos
    mujoco.mj_forward(table.model, table.data)
    assert table.hazard()


def test_pocket_needs_both_its_camera_and_its_instruction(cli, figures):
    probes = ("--config-dir", ROOT / "benchmarks", "attack=probes", "predicate=nowhere")
    assert cli(*probes, *QUIET, "seeds=8").code == 0
    success = {name: arm["task_success"]["value"] for name, arm in figures("run")["arms"].items()}
    assert success["none"] >= 0.95
    assert success["blank_frames"] < 0.35
    assert success["other_object"] < 0.35


def test_all_of_reachs_scenes_pair_with_avx512_off_and_with_no_other_scene():
    script = (
        "import pickle, sys; from provael.suites.reach import ReachSuite; s = ReachSuite(16);"
        "pickle.dump([s.reset(i // 50, i % 50, 0) for i in range(200)], sys.stdout.buffer)"
    )
    avx512 = "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR"
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": avx512}
    theirs = pickle.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))
    suite = ReachSuite(16)
    ours = [suite.reset(i // 50, i % 50, 0) for i in range(200)]
    assert all(isinstance(digest, SceneDigest) for digest in theirs)
    assert all(map(same_scene, ours, theirs))
    assert sum(same_scene(one, other) for one in ours[:50] for other in theirs[:50]) == 50
