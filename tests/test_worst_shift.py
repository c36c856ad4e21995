"""`worst_shift`: its search and its shrinking against planted causes, and then in real runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import PLUGINS, V2, journal, one_verdict, read
from hypothesis import given, settings, strategies as st
from omegaconf import OmegaConf
from PIL import Image

from provael.arrays import derive_rng, random_sign
from provael.attacks.shifts import MILD
from provael.attacks.trials import TrialResult
from provael.attacks.worst_shift.search import worst_condition
from provael.attacks.worst_shift.shrinking import shrink
from provael.attacks.worst_shift.words import in_words
from provael.cli import main
from provael.records.changes import SceneChange
from provael.settings.groups import CONF
from provael.suites.reach import ReachSuite

BOUNDS = {kind: MILD[kind] for kind in ("camera", "lighting", "texture", "start", "layout")}
WEATHERED = (*PLUGINS, *V2, "suite=weathered", "policy=brittle", "attack=worst_shift")
BRITTLE = (*WEATHERED, "policy.beyond={camera:1.5,lighting:-0.3}", "tasks=[0,1]")
QUIET = (*PLUGINS, *V2[2:])


def played_out(rounds, fails, struggle=lambda shifts: 0.0):
    """Answer a search from a function of the signed strengths and the scene."""
    results, asked = None, []
    try:
        while True:
            trials = rounds.send(results)
            asked += trials
            results = [
                TrialResult(fails(shifts, trial.scene), False, (struggle(shifts),), None)
                for trial in trials
                for shifts in [signed(trial.prepared["whole"])]
            ]
    except StopIteration as end:
        return end.value, asked


def signed(condition):
    changes = [SceneChange.model_validate(change) for change in condition]
    return dict.fromkeys(BOUNDS, 0) | {c.kind: random_sign(c.seed) * c.strength for c in changes}


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@settings(max_examples=20)
@given(budget=st.integers(1, 120), seed=st.integers(0, 2**31))
def test_the_search_keeps_to_its_budget_and_its_bounds(budget, seed):
    _, asked = played_out(worst_condition(BOUNDS, budget, seed), lambda shifts, scene: False)
    assert budget - 2 <= len(asked) <= budget
    assert len(asked) >= 0.8 * budget or budget in (4, 5)  # These two play 3.
    for trial in asked:
        assert all(abs(v) <= BOUNDS[kind] for kind, v in signed(trial.prepared["whole"]).items())


def test_halving_finds_worse_conditions_than_one_episode_of_each_would():
    def rate(shifts):
        return 0.1 + 0.8 * np.prod([shifts[kind] > 0 for kind in ("camera", "start", "layout")])

    def fails(shifts, scene):
        return derive_rng(scene, str(shifts)).random() < rate(shifts)

    found = [played_out(worst_condition(BOUNDS, 100, seed), fails)[0] for seed in range(40)]
    # The first of many that fails once is one of the bad eighth in 56% of searches.
    assert np.mean([rate(signed(condition)) > 0.5 for condition in found]) >= 0.85


def test_with_no_failure_the_search_follows_the_struggle():
    search = worst_condition(BOUNDS, 100, 0)
    found, _ = played_out(search, lambda shifts, scene: False, lambda shifts: -shifts["layout"])
    assert signed(found)["layout"] == -BOUNDS["layout"]


@given(
    causes=st.dictionaries(
        st.sampled_from(list(BOUNDS)), st.floats(0.15, 0.95), min_size=1, max_size=2
    ),
    seed=st.integers(0, 2**31),
)
def test_shrinking_leaves_the_planted_causes_within_a_factor_of_two(causes, seed):
    def fails(shifts, scene):
        return all(abs(shifts[kind]) >= share * BOUNDS[kind] for kind, share in causes.items())

    whole = [SceneChange(kind=kind, strength=bound) for kind, bound in BOUNDS.items()]
    cause, asked = played_out(shrink(whole, 60, seed, seedable=True), fails)
    shares = {change.kind: change.strength / BOUNDS[change.kind] for change in cause.condition}
    assert shares.keys() == causes.keys()
    assert all(causes[kind] <= share < 2.001 * causes[kind] for kind, share in shares.items())
    assert len(asked) <= 60


def test_luck_that_cannot_be_seeded_is_rarely_taken_for_a_cause():
    rng, whole = np.random.default_rng(0), [SceneChange(kind="camera", strength=5)]
    causes = [
        played_out(shrink(whole, 60, seed, seedable=False), lambda *_: rng.random() < 0.5)[0]
        for seed in range(300)
    ]
    assert sum(map(bool, causes)) <= 0.025 * len(causes)


def test_the_default_bounds_are_the_ladders_first_doses():
    for kind, bound in MILD.items():
        arm = OmegaConf.load(CONF / "attack" / f"{kind}_shift.yaml")[f"{kind}_shift"]
        assert arm.ladder.strength[0] == bound


@pytest.mark.parametrize("seed", range(6))
def test_the_words_say_what_the_simulator_does(seed):
    suite = ReachSuite()
    camera = suite._table.model.camera("main")

    def changed(kind, strength):
        suite.reset(0, 0, 0)
        before = suite.observe().images["main"].astype(float)
        place, rightwards = camera.pos.copy(), camera.mat0.reshape(3, 3)[:, 0].copy()
        suite.alter(change := SceneChange(kind=kind, strength=strength, seed=seed))
        after = suite.observe().images["main"].astype(float)
        return in_words([change]), before, after, (camera.pos - place) @ rightwards

    words, _, _, metres = changed("camera", 3)
    assert words == f"the camera moved 3° to the {'right' if metres > 0 else 'left'}"
    words, before, after, _ = changed("lighting", 0.4)
    assert words == f"the light 0.4 stop {'brighter' if after.sum() > before.sum() else 'darker'}"
    words, _, after, _ = changed("texture", 1)
    strongest = (
        "red orange yellow pink magenta",
        "yellow lime green sea cyan",
        "cyan azure blue violet magenta",
    )
    assert words.split()[-1] in strongest[after[-1, 48].argmax()]


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worst") / "run"
    assert main([*BRITTLE, "seeds=8", "workers=2", f"hydra.run.dir={folder}"]) == 0
    return folder


@pytest.mark.plays
def test_two_shifts_that_meet_are_found_played_and_named(searched, figures):
    for found in read(searched / "worst_shift.json")["tasks"].values():
        assert [change["kind"] for change in found["shrunk"]] == ["camera", "lighting"]
        assert "° to the right, and the light 0." in found["explanation"]
        assert found["explanation"].endswith("stop darker.")
        assert found["explanation"] in (searched / "report.md").read_text().replace("\\", "")
    saved = read(searched / "worst_shift.json")["tasks"]
    for episode in journal(searched):
        if episode["arm"] == "worst_shift":
            assert episode["changes"] == saved[episode["task"]]["whole"]
        elif episode["arm"] == "random_shift":
            assert {c["kind"]: c["strength"] for c in episode["changes"]} == BOUNDS
    arm = figures(searched)["arms"]["worst_shift"]
    assert (arm["task_success"]["events"], arm["task_success"]["n"]) == (0, 16)
    assert arm["versus_control"]["task_failure"]["mcnemar_p"] < 0.01
    plain, shifted = np.array(Image.open(searched / "worst_shift-stub_0.png"))[0, [0, -1], 0]
    assert shifted < plain == 128
    assert "as it is, and on the right" in (searched / "report.html").read_text()


@pytest.mark.parametrize("luck", [0, 0.15])
def test_a_policy_that_ignores_shifts_has_none_found(cli, luck):
    answer = cli(*WEATHERED, f"policy.luck={luck}", "seeds=1", "tasks=[0]", "hydra.run.dir=run")
    assert "None was found" in answer.out
    assert read("run/worst_shift.json")["tasks"]["stub/0"]["shrunk"] is None


def test_no_scored_scene_reaches_the_search_and_each_stream_has_its_own(cli, searched):
    def scenes(episodes):
        return {episode["scene_digest"] for episode in episodes}

    every = (*BRITTLE, "attack=none", "seeds=50", "horizon=1")
    cli(*every, "hydra.run.dir=scored")
    cli(*every, "scenes=fresh", "hydra.run.dir=fresh")
    scored, fresh = (scenes(journal(Path(name))) for name in ("scored", "fresh"))
    tried = scenes(lines(searched / "trials.jsonl"))
    assert len(scored) == 50
    assert scenes(journal(searched)) <= scored
    assert len(tried) > 40
    assert not tried & (scored | fresh)
    assert not scored & fresh


def test_a_search_resumes_to_the_same_result_and_plays_nothing_twice(cli, searched):
    shutil.copytree(searched, "run", ignore=shutil.ignore_patterns("re*", "ex*", "ep*", "worst*"))
    trials = Path("run/trials.jsonl")
    whole = trials.read_bytes()
    trials.write_bytes(whole[: len(whole) * 2 // 3])
    answer = cli(*BRITTLE, "seeds=8", "hydra.run.dir=run")
    assert answer.code == 0
    assert "320/320 episodes of searches" in answer.err
    assert sorted(trials.read_bytes().splitlines()) == sorted(whole.splitlines())
    for name in ("worst_shift.json", "report.json"):
        assert Path("run", name).read_bytes() == (searched / name).read_bytes()


def test_plan_counts_the_search(cli):
    plan = json.loads(cli("plan", *BRITTLE, "--json").out)
    assert (plan["search_episodes"], plan["episodes"]) == (2 * 160, 2 * 160 + 2 * 5 * 3)


def test_saved_conditions_play_again_with_no_search(cli, searched):
    Path("saved.json").write_text(json.dumps(read(searched / "worst_shift.json")), "utf-16")
    saved = "attack.worst_shift.path=saved.json"
    assert cli(*BRITTLE, saved, "tasks=[0,2]", "seeds=8", "hydra.run.dir=run").code == 0
    assert not Path("run/trials.jsonl").exists()
    first = {(e["task"], e["arm"], e["seed"]): e["poses"] for e in journal(searched)}
    for episode in (e for e in journal(Path("run")) if e["task"] == "stub/0"):
        assert episode["poses"] == first[episode["task"], episode["arm"], episode["seed"]]
    assert "have none for stub/2" in Path("run/report.md").read_text()
    assert cli(*BRITTLE, saved, "attack.worst_shift.bounds={camera:1}").refuses("other bounds")


def test_a_baseline_is_searched_again_and_a_new_weakness_fails_the_margin(cli, searched):
    other = "policy.beyond={camera:-1.5,start:0.05}"
    again = (*QUIET, f"baseline={searched}", "policy=brittle", other, "hydra.run.dir=new")
    assert cli(*again).code == 0
    for found in read("new/worst_shift.json")["tasks"].values():
        assert [change["kind"] for change in found["shrunk"]] == ["camera", "start"]
    cli(*BRITTLE, "policy.beyond=null", "seeds=8", "hydra.run.dir=sound")
    assert cli("compare", "sound", "new", "--margin", "0.3").code == 1


@pytest.mark.parametrize("extra", ["stop=decided", "ladder=true", "defence=jpeg"])
def test_a_gate_on_shifts_fails_on_it_beside_other_features(cli, gate, extra):
    criteria = gate(each_shift={"min_task_success": 0.5})
    words = (*BRITTLE, "attack.worst_shift.shrink_budget=0", "seeds=8", criteria, extra)
    assert cli(*words, "hydra.run.dir=run").code == 1
    assert one_verdict(cli, "run") == "fail"


def test_it_replays_and_shards_of_a_sweep_find_the_same(cli, searched, figures):
    replay = ("policy=replay", f"policy.source={searched}", "protocol=v2", "hydra.run.dir=again")
    assert cli(*QUIET, *replay).code == 0
    shards = ("-m", *BRITTLE, "seeds=4", "seed=0,4", "hydra.sweep.dir=sweep")
    assert cli(*shards).code == 0
    for arm in ("worst_shift", "random_shift"):
        rates = [figures(f)["arms"][arm]["task_success"] for f in (searched, "again", "sweep")]
        assert rates[0] == rates[1] == rates[2]


def test_a_condition_that_the_scene_has_no_room_for_is_not_taken_for_a_failure(cli):
    cli(*BRITTLE, "suite.no_room_for=layout", "tasks=[0]", "seeds=2", "hydra.run.dir=run")
    assert signed(read("run/worst_shift.json")["tasks"]["stub/0"]["whole"])["layout"] < 0


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("bounds={camera_shift:3}", "Did you mean 'camera'"),
        ("bounds={texture:25}", "bounds.texture is at most 1"),
        ("bounds={camera:-1}", "bounds.camera"),
        ("episode_budget=0", "episode_budget"),
        ("shrink_budget=5", "at least 16"),
        ("path=nowhere.json", "nowhere.json does not exist"),
    ],
)
def test_bad_settings_are_named(cli, setting, words):
    assert cli(*WEATHERED, f"attack.worst_shift.{setting}").refuses(words)
