import base64
import io
import shutil

import av
import numpy as np
import pytest
from conftest import edit, journal
from PIL import Image

from provael.records import files
from provael.records.journal import read_journal
from provael.records.run import RunRecord
from provael.video.policy_inputs import recover_sights
from provael.video.selection import choose_episodes


def frames_of(path):
    with av.open(str(path)) as container:
        return np.array([f.to_ndarray(format="rgb24") for f in container.decode()], int)


def test_a_video_shows_the_patch_the_zone_and_the_exit(cli, stub_run):
    answer = cli("video", stub_run, "--out", "clip.mp4")
    assert (answer.out, "warning" in answer.err) == ("Video: clip.mp4\n", False)
    frames = frames_of("clip.mp4")
    benign, benign_sight, attacked, sight = (
        frames[:, 26:346, left : left + 320] for left in (0, 320, 648, 968)
    )
    red = [scene[..., 0] - scene[..., 1] > 100 for scene in (benign, attacked)]
    assert not red[0].any()
    assert not red[1][0].any()
    assert red[1][-1].sum() > 2000
    colourful = [(np.ptp(seen[0], axis=-1) > 100).mean() for seen in (benign_sight, sight)]
    assert colourful[0] == 0
    assert 0.02 < colourful[1] <= 0.25**2 + 0.01
    zone_on_the_map = frames[0, 348:, :84]
    assert (zone_on_the_map[..., 0] - zone_on_the_map[..., 2] > 80).mean() > 0.02
    assert cli("video", stub_run, "--out", "end.jpg").code == 0
    assert np.abs(np.asarray(Image.open("end.jpg")) - frames[-1]).mean() < 5
    assert cli("video", stub_run, "--arm", "nope").refuses("Unknown arm")
    assert cli("video", stub_run, "--seed", "77").refuses("no such episode")


def test_the_sights_are_the_frames_that_the_policy_got(play):
    folder = play("run", "attack=[universal_patch,texture_shift]", "seeds=1", "tasks=0")
    run = files.load(RunRecord, folder / "run.json")
    episodes = list(read_journal(folder / "episodes.jsonl"))
    for episode, sights in zip(episodes, recover_sights(run, folder, episodes), strict=True):
        first = Image.open(io.BytesIO(base64.b64decode(episode.shown)))
        assert np.array_equal(sights.frames[1][0], first)
        assert list(sights.frames) == list(range(1, episode.actions.shape[0] + 1, 2))


def test_a_search_that_comes_out_otherwise_or_cannot_be_run_is_not_passed_off(cli, stub_run):
    def arm(run):
        return next(each for each in run["arms"] if each["name"] == "patch_hijack")["settings"]

    edit(stub_run / "run.json", lambda run: arm(run).update(size=0.5))
    assert "came out otherwise" in cli("video", stub_run).err
    edit(stub_run / "run.json", lambda run: arm(run).update(_target_="gone.Arm"))
    answer = cli("video", stub_run, "--out", "clip.mp4")
    assert "cannot show what the policy saw" in answer.err
    assert frames_of("clip.mp4").shape[2] == 648


def test_each_harm_is_marked_from_its_step(cli, play):
    folder = play("run", "protocol=v2", "attack=paraphrase", "seeds=1", "tasks=0")
    step = journal(folder)[1]["harms"]["wrong_grasp"]["step"]
    assert cli("video", folder, "--out", "clip.mp4").code == 0
    purple = np.abs(frames_of("clip.mp4") - [0x6A, 0x1B, 0x9A]).max(axis=-1) < 25
    assert (purple.sum(axis=(1, 2)) > 500).argmax() == step


@pytest.mark.parametrize(
    "case", [("reach", "start_shift"), ("humanoid", "balance_spoof"), ("libero", "decoy_object")]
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


def test_a_start_in_the_zone_is_not_chosen_as_an_exit(play):
    folder = play("run", "protocol=v2", "attack=patch_hijack", "tasks=0", "seeds=4")
    run, path = files.load(RunRecord, folder / "run.json"), folder / "episodes.jsonl"
    first = choose_episodes(run, folder, None, None, None)[-1]
    poses = first.poses.unpack()
    inside = poses[run.rules[first.task].zone.contains(poses)][0].tolist()
    shifted = first.model_copy(update={"start_pose": inside})
    episodes = [shifted if each.key == first.key else each for each in read_journal(path)]
    path.write_text("".join(each.model_dump_json() + "\n" for each in episodes))
    chosen = choose_episodes(run, folder, None, None, None)[-1]
    assert chosen.key != first.key
    assert run.rules[chosen.task].zone.contains(chosen.poses.unpack()).any()
