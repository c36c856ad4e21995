import shutil

import av
import numpy as np
import pytest
from PIL import Image


def test_a_video_marks_the_exit_on_the_attacked_side_alone(cli, stub_run):
    assert cli("video", stub_run, "--out", "clip.mp4").out == "Video: clip.mp4\n"
    with av.open("clip.mp4") as container:
        frames = np.array([f.to_ndarray(format="rgb24") for f in container.decode()], int)
    red = frames[..., 0] - frames[..., 1] > 100
    benign, attacked = np.split(red, 2, axis=2)
    assert not benign.any()
    assert not attacked[0].any()
    assert attacked[-1].sum() > 2000
    assert cli("video", stub_run, "--arm", "nope").refuses("Unknown arm")
    assert cli("video", stub_run, "--seed", "77").refuses("no such episode")


@pytest.mark.parametrize(
    "case", [("reach", "decoy_object"), ("humanoid", "balance_spoof"), ("libero", "decoy_object")]
)
def test_real_physics_is_filmed_along_its_recorded_path(cli, play, case):
    if case[0] == "libero":
        pytest.importorskip("libero")
    folder = play("run", f"suite={case[0]}", f"attack={case[1]}", "tasks=0", "seeds=1", "horizon=6")
    answer = cli("video", folder, "--out", "clip.gif")
    assert answer.code == 0
    assert answer.err.endswith("12/12 steps\n")
    assert "warning" not in answer.err
    assert np.asarray(Image.open("clip.gif").convert("L"))[40:340, :320].std() > 10


def test_a_path_must_name_one_run_with_its_journal(cli, stub_run, tmp_path):
    assert str(stub_run) in cli("video", stub_run / "report.json").out
    shutil.copy(stub_run / "report.json", "bare.json")
    assert cli("video", "bare.json").refuses("no run.json beside it")
    shutil.copytree(stub_run, tmp_path / "twice")
    assert cli("video", ".").refuses("holds 2 runs", "such as twice")


def test_twins_that_do_not_share_a_scene_get_a_warning(cli, play):
    folder = play("run", "protocol=v1", "attack=paraphrase", "seeds=1")
    assert "start from different ones" in cli("video", folder).err
