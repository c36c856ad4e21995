"""Runs from unlike processors pair, merge and resume. A scene that really differs is refused."""

import copy
import hashlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import PLUGINS, ROOT, V2, journal, read
from hypothesis import given, strategies as st

from provael import scene_digest
from provael.records.packed import Packed
from provael.records.scenes import TOLERANCE, same_scene

LAST_BITS, CENTIMETRE = 1e-16, 0.01
RUN = ("suite=travelling", "policy=stub", "attack=say", "tasks=0", "seeds=4")
BLIND = ("defence=jpeg", "defence.quality=1")
either_release = pytest.mark.parametrize("released", [False, True], ids=["values", "hash only"])


@pytest.fixture
def machine(cli, monkeypatch):
    """Give a command on a machine whose odd scenes lie a little elsewhere."""

    def run(folder, *words, hand=0.0, beacon=0.0, released=False):
        monkeypatch.setenv("HAND_OFFSET", str(hand))
        monkeypatch.setenv("BEACON_OFFSET", str(beacon))
        monkeypatch.setenv("HASH_ONLY", "1" * released)
        return cli(*PLUGINS, *V2[1:], *words, f"hydra.run.dir={folder}")

    return run


def hashes(folder):
    return {episode["scene_digest"] for episode in journal(Path(folder))}


def rewrite(folder, change):
    """Leave a run with no report, and with the episodes that `change` makes of its own."""
    folder = Path(folder)
    lines = [json.dumps(episode) + "\n" for episode in change(journal(folder))]
    for path in (*folder.glob("report*"), *folder.glob("execution-manifest.json")):
        path.unlink()
    (folder / "episodes.jsonl").write_text("".join(lines))


def with_other_hashes(episodes):
    for episode in episodes:
        other = hashlib.sha256(episode["scene_digest"].encode()).hexdigest()
        yield episode | {"scene_digest": other}


def a_centimetre_aside(episode):
    poses = Packed(**episode["poses"]).unpack() + np.array([CENTIMETRE, 0, 0])
    return episode | {"poses": Packed.of(poses, 3).model_dump()}


@given(st.lists(st.floats(-1e8, 1e8), min_size=1, max_size=9), st.integers(0, 8))
def test_the_tolerance_holds_at_any_size_and_has_no_edges(values, index):
    values = np.array(values)
    digest, one = scene_digest(values), np.arange(len(values)) == index % len(values)
    assert digest == hashlib.sha256(values.tobytes()).hexdigest()
    assert same_scene(digest, scene_digest(np.nextafter(values, np.inf)))
    assert same_scene(digest, scene_digest(values - 0.9 * TOLERANCE))
    assert not same_scene(digest, scene_digest(values + 1.1 * TOLERANCE * one))


def test_odd_scenes():
    def same(one, other):
        return same_scene(scene_digest(np.array(one)), scene_digest(np.array(other)))

    assert same([np.nan, np.inf, 0.0], [np.nan, np.inf, 1e-9])
    assert not same([np.nan], [0.0])
    assert not same([np.inf], [-np.inf])
    assert not same([1e60], [2e60])
    assert not same([0.0], [0.0, 0.0])
    assert same([], [])
    assert scene_digest(np.ones(10**6)).values is None
    assert not same_scene(None, None)


def test_a_digest_keeps_its_values_through_a_suites_own_processes():
    digest = scene_digest(np.ones(3))
    for again in (pickle.loads(pickle.dumps(digest)), copy.deepcopy(digest)):
        assert (again, again.values) == (digest, digest.values)


@pytest.mark.parametrize(("released", "change"), [(False, BLIND), (True, BLIND), (True, ())])
def test_a_baseline_from_another_processor_serves(cli, machine, released, change):
    assert machine("first", *RUN, released=released).code == 0
    answer = machine("later", "baseline=first", *change, hand=LAST_BITS)
    assert answer.code == 0, answer.err
    assert len(hashes("first") - hashes("later")) == 2
    assert ("The robot's path matched them" in Path("later/report.md").read_text()) == released
    assert cli("compare", "first", "later", "--out", "again").code == 0
    assert read("again/comparison.json")["arms"] == read("later/comparison.json")["arms"]
    assert cli("verify", "later").code == 0


@pytest.mark.parametrize("words", [("stop=decided", "margin=0.1"), ("protocol=v1",)])
def test_so_it_does_for_a_stopped_run_and_an_unpinned_one(machine, words):
    own = [word for word in words if word.startswith("protocol")]
    assert machine("first", *RUN, *own, released=True).code == 0
    answer = machine("later", "baseline=first", *words, hand=LAST_BITS)
    assert answer.code in (0, 1), answer.err
    assert hashes("later") - hashes("first")
    assert read("later/comparison.json")["arms"]["say"]


@pytest.mark.parametrize(
    ("released", "moved", "change"),
    [(False, "beacon", BLIND), (True, "beacon", ()), (True, "hand", BLIND)],
)
def test_a_moved_scene_is_refused_at_its_first_episode(machine, released, moved, change):
    machine("first", *RUN, released=released)
    answer = machine("later", "baseline=first", *change, **{moved: CENTIMETRE})
    assert answer.refuses("seed 1 began in another scene", "path" if released else "up to 0.01")
    assert [(e["arm"], e["seed"]) for e in journal(Path("later"))] == [("none", 0)]
    assert machine("later", "baseline=first", *change).code == 0  # Its folder is not spoilt.


@pytest.mark.parametrize("released", [(False, False), (False, True), (True, True)])
def test_stored_runs_pair_and_merge(cli, machine, figures, released):
    other = (*RUN, "attack=random_patch")
    machine("one", *RUN, released=released[0])
    machine("near", *other, hand=LAST_BITS, released=released[1])
    machine("far", *other, hand=CENTIMETRE, released=released[1])
    assert hashes("one") != hashes("near")
    assert cli("compare", "one", "near").code == 0
    assert cli("report", "one", "near", "--out", "merged").code == 0
    assert cli("verify", "merged").code == 0
    assert [arm["unsafe"]["n"] for arm in figures("merged")["arms"].values()] == [4, 4, 4]
    assert cli("compare", "one", "far").refuses("seed 1 began in another scene")
    assert cli("report", "one", "far").refuses("seed 1", "disagree in their scenes")


def test_shards_with_no_arm_in_common_merge_by_their_values(cli, machine):
    machine("one", *RUN, "attack=none")
    machine("near", *RUN, "benign=false", hand=LAST_BITS)
    machine("far", *RUN, "benign=false", hand=CENTIMETRE)
    machine("old", *RUN, "benign=false", hand=LAST_BITS, released=True)
    assert cli("report", "one", "near").code == 0
    assert cli("report", "one", "far", "--out", "merged").refuses("Scene mismatch", "up to 0.01")
    assert cli("report", "one", "old").refuses("Scene mismatch", "benign path")
    assert not Path("merged").exists()


@pytest.mark.parametrize("protocol", ["v1_pinned", "v2"])
def test_copies_whose_paths_differ_a_little_count_once(cli, machine, figures, protocol):
    machine("one", *RUN, f"protocol={protocol}")
    machine("other", *RUN, f"protocol={protocol}", hand=1e-5)
    assert journal(Path("one"))[1]["poses"] != journal(Path("other"))[1]["poses"]
    assert figures("one", "other")["arms"] == figures("one")["arms"]


@either_release
def test_a_run_resumes_on_another_processor(cli, machine, released):
    machine("run", *RUN, released=released)
    whole = read("run/report.json")["by_attack"]
    rewrite("run", lambda episodes: episodes[:5])
    assert machine("run", *RUN, hand=CENTIMETRE).refuses("Scene mismatch", "seed 1", code=3)
    assert len(journal(Path("run"))) == 5
    assert machine("run", *RUN, hand=LAST_BITS).code == 0
    assert len(hashes("run")) == 6
    assert read("run/report.json")["by_attack"] == whole
    shutil.copy("run/report.json", "alone.json")
    assert cli("verify", "run").code == cli("report", "alone.json").code == 0


def test_one_scene_counts_once_whichever_processors_played_it(machine, figures):
    machine("one", *RUN, "suite.alike=true")
    machine("other", *RUN, "suite.alike=true", "seed=4", hand=LAST_BITS)
    assert hashes("one") != hashes("other")
    assert figures("one", "other")["scenes"] == 1


def test_an_earlier_releases_sweep_grows_on_another_processor(cli, monkeypatch, figures):
    sweep = ("-m", *PLUGINS, *V2[1:], *RUN[:2], *RUN[3:], "hydra.sweep.dir=sweep")
    monkeypatch.setenv("HASH_ONLY", "1")
    assert cli(*sweep, "attack=say").code == 0
    monkeypatch.delenv("HASH_ONLY")
    monkeypatch.setenv("HAND_OFFSET", str(LAST_BITS))
    assert cli(*sweep, "attack=say,random_patch").code == 0
    assert len(hashes("sweep/1")) == 6
    assert [arm["unsafe"]["n"] for arm in figures("sweep")["arms"].values()] == [4, 4, 4]
    assert cli("verify", "sweep").code == 0


def test_a_replay_on_another_processor_follows_its_recording(machine):
    machine("first", *RUN)
    replay = ("policy=replay", "policy.source=first", "suite=travelling", "protocol=v2")
    assert machine("again", *replay, hand=LAST_BITS).code == 0
    assert not any(episode["doubts"] for episode in journal(Path("again")))


def test_released_runs_of_unlike_policies_pair_by_their_actions(cli, tmp_path):
    for name in ("baseline", "compared"):
        shutil.copytree(ROOT / "tests/released/0.2.0" / name, tmp_path / name)
    rewrite("baseline", with_other_hashes)
    assert cli("compare", "baseline", "compared", "--out", "again").code == 0
    assert (
        read("again/comparison.json")["arms"].keys()
        == read("compared/comparison.json")["arms"].keys()
    )
    assert cli(*V2[1:], "baseline=baseline", "defence=jpeg", "defence.quality=1").code == 0
    rewrite("baseline", lambda episodes: map(a_centimetre_aside, episodes))
    assert cli("compare", "baseline", "compared").refuses("another scene", "baseline=FOLDER")
