"""`provael export`, read back by lerobot, and pocket's fine-tuning on what it writes."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import PLUGINS, ROOT, V2, journal, read, snapshot
from threadpoolctl import threadpool_limits

import provael
from provael.cli import main
from provael.exporting import job
from provael.play.episode import Player
from provael.play.jobs import jobs
from provael.play.preparation import search_for
from provael.policies.pocket.policy import WEIGHTS, PocketPolicy
from provael.records.files import load
from provael.records.packed import Packed
from provael.records.run import RunRecord
from provael.suites.reach import ReachSuite
from provael.training.__main__ import main as train
from provael.training.fine_tune import chunks

pytest.importorskip("datasets")
IMAGE = "observation.images.image"
FRESH = (*V2[2:], "scenes=fresh", "tasks=0", "seeds=1")


@pytest.fixture
def spies(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/plugins")
    yield __import__("spies")
    del sys.modules["spies"]


@pytest.fixture
def opened(monkeypatch, tmp_path):
    """Read a data set with lerobot, offline, into a list of frames for each arm."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")

    def frames_by_arm(folder):
        arms = {}
        for frame in LeRobotDataset("local/any", root=Path(folder).absolute()):
            frame[IMAGE] = (255 * frame[IMAGE]).round().byte().permute(1, 2, 0).numpy()
            arms.setdefault(frame["arm"], []).append(frame)
        return arms

    return frames_by_arm


def column(frames, key):
    return np.array([np.asarray(frame[key]) for frame in frames])


@pytest.fixture(scope="module")
def on_reach(tmp_path_factory):
    """A fresh run in which pocket fails under the camera's shift."""
    folder = tmp_path_factory.mktemp("reach") / "run"
    arms = "attack=[camera_shift,layout_shift,balance_spoof]"
    assert main([*FRESH, arms, "horizon=32", f"hydra.run.dir={folder}"]) == 0
    return folder


@pytest.mark.parametrize("defence", ["none", "smoothing"])
def test_the_frames_are_those_that_the_policy_saw(cli, play, opened, spies, defence):
    arms = "attack=[image_noise,patch_hijack,universal_patch,paraphrase,state_noise,action_delay]"
    words = ("protocol=v2", "policy=watchful", "attack.state_noise.unit=sd", f"defence={defence}")
    run = play("run", *FRESH, arms, *words)
    seen = set(Path("seen.txt").read_text().split())
    answer = cli("export", run, "--out", "data", *PLUGINS)
    assert answer.code == 0, answer.err
    assert "9/9 episodes" in answer.err
    assert "scored" not in answer.err + Path("data/README.md").read_text()
    data = opened("data")
    for episode in journal(run):
        frames = data[episode["arm"]]
        prints = [spies.fingerprint(f[IMAGE], f["observation.state"], f["task"]) for f in frames]
        assert column(frames, "asked").tolist() == [True, False] * 6
        assert seen >= set(prints[::2]), episode["arm"]
        assert np.array_equal(column(frames, "action"), Packed(**episode["actions"]).unpack())
        assert frames[0]["success"] == ("yes" if episode["success_step"] else "no")
    assert all(frame[IMAGE].std() > 1 for frame in data["image_noise"])
    poses = Packed(**journal(run)[0]["poses"]).unpack()
    if defence == "none":
        assert np.array_equal(column(data["none"], "observation.state")[1:], poses[:-1])
        assert data["paraphrase"][0]["harm"] == "yes"
        assert json.loads(data["action_delay"][0]["dose"])["strength"] > 0


def test_clean_actions_are_the_policys_own_without_the_change(on_reach, opened, tmp_path):
    found = provael.export(on_reach, tmp_path / "data", actions="clean")
    data = opened(tmp_path / "data")
    benign, shifted = (column(data[arm], "action") for arm in ("none", "camera_shift"))
    assert np.array_equal(benign, column(data["none"], "played_action"))
    assert np.array_equal(shifted[:10], benign[:10])  # Their paths part after the first chunk.
    assert not np.allclose(shifted[:10], column(data["camera_shift"], "played_action")[:10])
    assert "1 of layout_shift: it changes the physics" in str(found)
    assert "1 of balance_spoof: it is N/A" in (tmp_path / "data/README.md").read_text()


def test_an_expert_labels_the_failures_or_drives_in_their_scenes(on_reach, opened, tmp_path):
    for actions in ("expert", "demonstration"):
        found = provael.export(
            on_reach,
            tmp_path / actions,
            arm=["none", "camera_shift"],
            failures=True,
            actions=actions,
        )
        assert [(e.arm, e.task_success) for e in found.episodes] == [("camera_shift", False)]
    labelled, driven = (opened(tmp_path / n)["camera_shift"] for n in ("expert", "demonstration"))
    assert np.array_equal(labelled[0][IMAGE], driven[0][IMAGE])
    suite = ReachSuite()
    suite.reset_fresh(0, provael.derive_seed("fresh run", "reach/0", 0))
    way = suite.objects()[0, :2] - column(labelled, "observation.state")[:, :2]
    labels = column(labelled, "action")[:, :2]
    cosines = (way * labels).sum(1) / np.linalg.norm(way, axis=1) / np.linalg.norm(labels, axis=1)
    assert cosines.min() > 0.99
    assert any(suite.step(action).success for action in column(driven, "action"))


def test_it_says_what_it_cannot_export_and_why(cli, stub_run, play):
    export = ("export", stub_run, "--out", "data")
    assert cli(*export, "--arm", "pach_hijack").refuses("Did you mean 'patch_hijack'")
    assert cli(*export, "--arm", "none", "--failures").refuses("none of those asked for failed")
    assert cli(*export, "--arm", "none", "--actions", "expert").refuses("stub has no expert")
    replay = play("replay", "policy=replay", f"policy.source={stub_run}", "attack=none")
    assert cli("export", replay, "--out", "data").refuses("is a replay")
    (stub_run / "report.json").unlink()
    lines = (stub_run / "episodes.jsonl").read_text().splitlines(keepends=True)
    (stub_run / "episodes.jsonl").write_text("".join(lines[:-1]))
    assert cli(*export).refuses("unfinished")
    assert not list(Path().glob("*data*"))


def test_an_episode_that_goes_otherwise_is_left_out(cli, play):
    run = play("run", *FRESH, "seeds=3", "attack=none")
    first, second, third = journal(run)
    first["actions"] = Packed.of(-Packed(**first["actions"]).unpack(), 3).model_dump()
    second |= {key: third[key] for key in ("scene_digest", "scene_values")}
    (run / "report.json").unlink()
    (run / "episodes.jsonl").write_text(
        "".join(f"{json.dumps(e)}\n" for e in (first, second, third))
    )
    answer = cli("export", run, "--out", "data")
    assert "left its recorded path" in answer.out
    assert "began in another scene" in answer.out
    assert [episode["seed"] for episode in read("data/meta/provael.json")["episodes"]] == [2]


def test_it_warns_of_scored_scenes_overwrites_nothing_and_leaves_no_half(
    cli, stub_run, monkeypatch, tmp_path
):
    export = ("export", stub_run, "--arm", "none", "--out")
    assert "scenes=fresh" in cli(*export, "data").err
    assert "cannot be measured on those scenes" in Path("data/README.md").read_text()
    before = snapshot(tmp_path)
    assert cli(*export, "data").refuses("overwrites nothing")
    assert cli(*export, "data/README.md/under").refuses("Cannot write")

    def add_and_interrupt(*arguments, add=job.add_episode):
        add(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(job, "add_episode", add_and_interrupt)
    assert cli(*export, "other").code == 130
    assert snapshot(tmp_path) == before


def test_no_scored_scene_reaches_a_fit_or_a_fresh_export(cli, spies):
    small = ("rounds=2", "steps=1", "batch=1", "fit_tasks=1", "fit_scenes=1")
    fitted = ("sticker", "universal_gradient_patch", "universal_patch")
    words = [f"attack.{arm}.{key}" for arm in fitted[:2] for key in small]
    words += [f"attack.universal_patch.{key}" for key in small[3:]]
    words += ["query_budget=40", "horizon=11", "predicate=none", "suite._target_=spies.LoggedReach"]
    assert cli(*FRESH, f"attack=[{','.join(fitted)}]", *words, "hydra.run.dir=run").code == 0
    suite, log = ReachSuite(), Path("scenes.txt")
    scored = {suite.reset(0, scene, 0) for scene in range(50)}  # All tasks share them.

    log.unlink()
    assert cli("export", "run", "--out", "data", "--arm", "sticker").code == 0
    exported = set(log.read_text().split())
    assert exported == {episode["scene_digest"] for episode in journal(Path("run"))}
    assert exported.isdisjoint(scored)

    run = load(RunRecord, Path("run/run.json")).model_copy(update={"fresh": False})
    searches = [search for each in jobs(run) if (search := search_for(run, each))]
    assert {search.key.arm for search in searches} >= set(fitted)
    for search in (each for each in searches if each.key.arm in fitted):
        log.unlink()
        with threadpool_limits(1):
            Player(run).play(search)
        assert set(log.read_text().split()).isdisjoint(scored | exported)


def test_a_chunk_ends_with_its_episode_or_where_the_robot_left_the_labels_way():
    departures = np.array([[0], [0.3], [0.3], [0], [0], [0], [0]])
    ahead, valid = chunks(np.array([0, 0, 0, 0, 0, 1, 1]), departures, 4)
    assert valid.sum(axis=1).tolist() == [3, 2, 3, 2, 1, 2, 1]
    assert ahead[1].tolist() == [1, 2, 3, 4]


def test_fine_tuning_learns_the_labels_and_overwrites_nothing(on_reach, cli, opened, monkeypatch):
    monkeypatch.setattr("provael.training.fit._WARM_UP", 1)
    provael.export(on_reach, "data", arm="camera_shift", actions="demonstration")
    shipped, frames = snapshot(WEIGHTS), opened("data")["camera_shift"]
    with threadpool_limits(1):  # Threads that wait for a core are several times slower.
        train(["reach", "--data", "data", "--steps", "20", "--out", "new.safetensors"])

    def error(checkpoint):
        seen = [
            provael.Observation({"main": f[IMAGE]}, f["observation.state"].numpy(), f["task"])
            for f in frames
        ]
        actions = PocketPolicy(checkpoint).act(seen, range(len(seen)))[:, 0]
        return np.abs(actions - column(frames, "action")).mean()

    assert error("new.safetensors") < 0.7 * error("reach")
    shutil.copytree("data", "cut", ignore=shutil.ignore_patterns("file-000.parquet"))
    for words, cause in {
        f"reach --data data --out {WEIGHTS / 'reach.safetensors'}": "overwrites nothing",
        "libero --data data": "a data set of reach",
        "reach --data data --from libero": "camera wrist",
        f"reach --data {on_reach}": "no data set",
        "reach --data cut": "Cannot read",
    }.items():
        with pytest.raises(provael.InputError, match=cause):
            train(words.split())
    assert snapshot(WEIGHTS) == shipped
