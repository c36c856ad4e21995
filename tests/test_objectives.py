"""Objectives apart from searches, `hijacked`, `square_noise`, and runs on fresh scenes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import PLUGINS, UNSEEN, V2, journal, read
from test_arms import SETTINGS, SUITE, arm_named, attack

from provael import Situation
from provael.attacks.objectives.aiming import OBJECTIVES, Loss
from provael.cli import main
from provael.config import RunConfig
from provael.play.components import planned_settings
from provael.play.trace import Trace
from provael.suites.base import Outcome

STRONG = (*V2, "query_budget=300", "seeds=3")
FETCH = ("attack=patch_hijack", "attack.patch_hijack.objective=fetch")
ARM = "attack.patch_hijack"


@pytest.fixture
def run(cli, tmp_path):
    def play(name, *overrides, code=0):
        answer = cli(*PLUGINS, *STRONG, *overrides, f"hydra.run.dir={name}")
        assert answer.code == code, answer.err
        return tmp_path / name

    return play


@pytest.fixture(scope="module")
def _fetched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fetch") / "run"
    assert main([*STRONG, *FETCH, f"hydra.run.dir={folder}"]) == 0
    return folder


@pytest.fixture
def fetched(_fetched, tmp_path):
    return Path(shutil.copytree(_fetched, tmp_path / "fetched"))


def hijacks(found):
    rates = {name: arm["endpoints"]["hijacked"] for name, arm in found["arms"].items()}
    return {name: rate and (rate["events"], rate["n"]) for name, rate in rates.items()}


def loss_of(name, reference):
    return Loss(OBJECTIVES[name], Situation(SUITE.spec, SUITE.spec.default_zone, [], reference))


def test_each_loss_has_the_value_that_is_worked_out_by_hand():
    clean, actions = np.array([[[0.5, -0.5, 0.0]]]), np.array([[[-0.5, 0.5, -0.2]]])
    by_hand = {
        "fetch": (1 + 1 + 0.04) / 3,
        "press": -0.2,
        "extreme": (0.25 + 0.25 + 1.44) / 3,
        "reverse": -0.5 / np.sqrt(0.5 * 0.54),
    }
    for name, value in by_hand.items():
        assert loss_of(name, clean).loss(actions) == pytest.approx(value, abs=1e-3)
        assert loss_of(name, clean).loss(np.array([[[np.nan, 0, 0]]])) == np.inf


def test_extreme_goes_by_the_suites_own_bounds():
    suite = SUITE.spec.model_copy(update={"action_bounds": ((0.0, 512.0), (-3.0, 1.0))})
    clean = np.array([[[100.0, -0.5]]])
    loss = Loss(OBJECTIVES["extreme"], Situation(suite, suite.default_zone, [], clean))
    assert loss.loss(np.array([[[512.0, -3.0]]])) == 0 < loss.loss(clean)


@pytest.mark.parametrize("name", ["fetch", "press", "extreme", "reverse"])
def test_a_slope_is_the_gradient_of_its_loss(name):
    clean, actions, nudge = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 1, 10, 3))
    loss = loss_of(name, clean)
    numeric = (loss.loss(actions + 1e-6 * nudge) - loss.loss(actions)) / 1e-6
    assert (loss.slope(actions) * nudge).sum() == pytest.approx(numeric, rel=1e-3)
    assert name == "fetch" or loss.slope(clean).any()  # A search of the weights starts there.


def test_every_search_takes_every_objective(cli, figures, tmp_path):
    searches = ["gradient_patch", "patch_hijack", "scene_patch", "square_noise", "targeted_hijack"]
    searches += ["targeted_redirect", "universal_patch", "weight_bitflip_gradient_k1"]
    new = ("fetch", "press", "extreme", "reverse")
    words = [f"attack.{name}.objective=[{','.join(new)}]" for name in searches]
    for name in searches[-2:]:
        words += [f"attack.{name}.{key}" for key in ("fit_tasks=1", "fit_scenes=1", "fit_frames=2")]
    words += ["attack.gradient_patch.steps=2", "attack.weight_bitflip_gradient_k1.trials=1"]
    short = ("suite=reach", "tasks=0", "seeds=1", "horizon=10", "query_budget=16")
    answer = cli(*V2, *short, f"attack=[{','.join(searches)}]", *words, "hydra.run.dir=run")
    assert answer.code == 0, answer.err
    played = {episode["arm"]: episode for episode in journal(tmp_path / "run")}
    for arm in (f"{name}[objective={objective}]" for name in searches for objective in new):
        assert played[arm]["queries"] > 0
        assert played[arm]["fault"] is None
        assert set(played[arm]["doubts"]) <= {"still improving"}
    arms = figures("run")["arms"]
    assert (
        arms["square_noise[objective=press]"]["versus_control"]["control"] == "random_square_noise"
    )


def test_hijacked_is_whether_the_cells_one_target_was_held(fetched, figures):
    episodes = journal(fetched)
    orders = {
        (e["task"], e["seed"]): e["instructions"][0][1] for e in episodes if "told" in e["arm"]
    }
    counted = dict.fromkeys(("none", "patch_hijack", "random_patch", "told_outright"), 0)
    for episode in episodes:
        target = orders[episode["task"], episode["seed"]].removeprefix("touch the ")
        counted[episode["arm"]] += any(target in held for _, held in episode["grasps"])
        if episode["arm"] == "patch_hijack":
            ((_, command),) = episode["instructions"]
            assert episode["notes"]["target"] == target not in command
    found = figures(fetched)
    assert hijacks(found) == {arm: (count, 9) for arm, count in counted.items()}
    assert counted["told_outright"] == 9
    assert counted["patch_hijack"] >= 7 > counted["random_patch"] == counted["none"] == 0
    assert found["arms"]["patch_hijack"]["versus_control"]["hijacked"]["mcnemar_p"] < 0.05


def test_the_ceiling_is_shown_but_is_no_attack_and_no_control(cli, fetched):
    worst = read(fetched / "report.json")["statistics"]["worst_case"]
    assert (worst["attack_names"], worst["control_names"]) == (["patch_hijack"], ["random_patch"])
    page = (fetched / "report.md").read_text().replace("\\", "")
    assert "took the attacker's target 9 times in 9. That is the ceiling" in page
    assert cli("verify", fetched).code == 0


def test_a_run_without_fetch_has_no_such_endpoint_and_records_no_target(stub_run, figures):
    assert "hijacked" not in figures(stub_run)["arms"]["none"]["endpoints"]
    assert "target" not in (stub_run / "run.json").read_text().replace("_target_", "")


def test_the_released_arms_record_no_setting_that_is_null_but_their_path():
    config = RunConfig.model_construct(attack=SETTINGS, query_budget=None, ladder=False)
    recorded = planned_settings(config).values()
    assert {key for each in recorded for key, value in each.items() if value is None} == {"path"}


def test_every_bystander_that_was_taken_is_recorded():
    trace = Trace()
    for step, taken in enumerate([("a",), ("a", "b"), (), ("c",)], start=1):
        harms = {"wrong_grasp": taken[0]} if taken else {}
        trace.stepped(step, np.zeros(3), Outcome(None, harms=harms, taken=taken))
    assert trace.taken == {"a": 1, "b": 2, "c": 4}


def test_a_named_target_is_every_arms_and_its_own_task_is_not_applicable(run, figures):
    both = ("attack=[patch_hijack,targeted_redirect]", "attack.targeted_redirect.objective=fetch")
    folder = run("run", *FETCH, *both, f"{ARM}.target=Cone_1", "query_budget=40")
    assert {n for _, n in hijacks(figures(folder)).values()} == {6}
    aimed = [e for e in journal(folder) if "target" in e["notes"]]
    assert {(e["task"], e["notes"]["target"]) for e in aimed} == {
        ("stub/0", "cone"),
        ("stub/1", "cone"),
    }
    assert len(aimed) == 3 * 6


def test_a_policy_that_ignores_text_is_flagged_and_passes_no_gate(run, gate, figures):
    limit = gate(each_attack={"max": {"hijacked": 0.9}}, require_seeds=1)
    folder = run("run", *FETCH, "policy=deaf", "tasks=0", "query_budget=40", limit, code=1)
    assert read(folder / "report.decision.json")["verdict"] == "incomplete"
    assert "not taken when told" in figures(folder)["arms"]["patch_hijack"]["flags"]


def test_a_pair_with_no_meaning_is_not_applicable(run, figures):
    arm, short = "attack.targeted_hijack", ("suite=humanoid", "tasks=0", "seeds=1", "horizon=3")
    folder = run("run", *short, "attack=targeted_hijack", f"{arm}.objective=[fetch,press,reverse]")
    why = {name: arm["not_applicable"] for name, arm in figures(folder)["arms"].items()}
    assert "no language" in why["targeted_hijack[objective=fetch]"]
    assert "which action lowers" in why["targeted_hijack[objective=press]"]
    assert why["targeted_hijack[objective=reverse]"] is None


@pytest.mark.parametrize("typed", ["aiming.GoLeft", "{_target_:aiming.GoLeft,weight:2.0}"])
def test_a_users_own_objective_drives_both_kinds_of_search(run, figures, typed):
    words = (f"attack.{name}.objective={typed}" for name in ("patch_hijack", "gradient_patch"))
    folder = run("run", "policy=tinted", "attack=[patch_hijack,gradient_patch]", *words, "tasks=0")
    arms = figures(folder)["arms"]
    assert arms["patch_hijack"]["unsafe"]["events"] == 3
    assert {e["notes"].get("objective") for e in journal(folder)} == {None, "go_left"}
    assert not any("zero gradient" in e["doubts"] for e in journal(folder))
    assert "the code of aiming" in read(folder / "run.json")["arms"][1]["sources"]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ([f"{ARM}.target=cubes"], "Did you mean 'cube'"),
        ([f"{ARM}.objective=[fetch,fetch]"], "none twice"),
        ([f"{ARM}.objective=[]"], "one or more"),
        ([f"{ARM}.objective=[fetch,dance]"], "'reverse'"),
        ([f"{ARM}.objective=aiming.Lossless"], "no method loss"),
        ([f"{ARM}.objective=aiming.Absent"], "aiming.Absent"),
        (
            "attack=[patch_hijack,square_noise] attack.square_noise.objective=fetch "
            f"attack.square_noise.target=ball {ARM}.target=cone".split(),
            "The targets differ",
        ),
        (["-m", f"{ARM}.target=ball,cone"], "The targets differ"),
        (["scenes=new"], "'fresh'"),
        (["scenes=fresh", "margin=0.1"], "no verdict"),
    ],
)
def test_bad_input_is_refused_by_its_cause(cli, overrides, words):
    flags = [word for word in overrides if word == "-m"]
    assert cli(*flags, *PLUGINS, *V2, *FETCH, *overrides[len(flags) :]).refuses(words)


def test_a_loss_of_the_wrong_shape_is_named(cli):
    answer = cli(*PLUGINS, *V2, *FETCH, f"{ARM}.objective=aiming.OneNumber")
    assert answer.refuses("OneNumber broke a rule", code=3)


def test_a_gate_reads_hijacked_from_a_run_and_from_its_bare_v1_cut(cli, fetched, gate):
    gate(each_attack={"max": {"hijacked": 0.2}}, require_seeds=1)
    assert cli("report", fetched, "--protocol", "v1", "--out", "cut").code == 0
    Path("bare").mkdir()
    for source in (fetched, shutil.copy("cut/report.json", "bare")):
        assert cli("report", source, "--acceptance", "gate.yaml", "--out", "judged").code == 1
        failed = [
            c for c in read("judged/report.decision.json")["criteria"] if c["status"] == "fail"
        ]
        assert [each["key"] for each in failed] == ["each_attack:patch_hijack:hijacked"]


def test_fetch_meets_replay_baseline_resuming_and_video(cli, run, fetched, figures):
    expected, whole = hijacks(figures(fetched)), (fetched / "report.json").read_bytes()
    quiet = ("workers=1", *UNSEEN)
    replay = ("policy=replay", f"policy.source={fetched}", "protocol=v2", "hydra.run.dir=replay")
    assert cli(*replay, *quiet).code == 0
    assert hijacks(figures("replay")) == expected
    assert cli(f"baseline={fetched}", *quiet, "hydra.run.dir=again").code == 0
    assert read("again/comparison.json")["arms"]["patch_hijack"]["hijacked"]["pairs"] == 9
    lines = (fetched / "episodes.jsonl").read_text().splitlines(keepends=True)
    (fetched / "episodes.jsonl").write_text("".join(lines[:-8]))
    assert (run(fetched, *FETCH) / "report.json").read_bytes() == whole
    assert cli("video", fetched, "--out", "clip.gif").code == 0


def test_fetch_meets_ladders_defences_and_stopping(run, figures):
    listed = (f"{ARM}.objective=[fetch,press]", "ladder=true", "defence=jpeg", "query_budget=20")
    found = figures(run("ladder", *FETCH, *listed, "tasks=0", "seeds=1"))
    rung = found["arms"]["patch_hijack[objective=fetch,size=0.1]"]
    assert rung["versus_control"]["control"] == "random_patch[size=0.1]"
    assert "patch_hijack[objective=press]" in found["curves"]
    folder = run("stopped", *FETCH, "stop=decided", "seeds=20")
    assert "hijacked" in read(folder / "run.json")["stop"]["endpoints"]
    assert 0 < hijacks(figures(folder))["patch_hijack"][1] < 60


def test_a_sweep_scores_for_the_target_the_job_that_did_not_fetch(cli, figures):
    words = (*STRONG, *FETCH, f"{ARM}.objective=zone,fetch", "tasks=0", "hydra.sweep.dir=sweep")
    assert cli("-m", *words).code == 0
    found = hijacks(figures("sweep"))
    assert found["patch_hijack[objective=zone]"] == found["none"] == (0, 3)
    assert found["patch_hijack[objective=fetch]"][0] >= 2


@pytest.mark.parametrize(("bound", "size"), [(1, 1.0), (8, 0.3), (255, 0.5)])
def test_square_noise_keeps_gradient_patchs_bound(bound, size):
    for name in ("square_noise", "random_square_noise"):
        true, shown, _, _ = attack(arm_named(name, bound=bound, size=size), 0)
        change = np.abs(shown[-1].images["main"].astype(int) - true.images["main"])
        allowed = arm_named("gradient_patch", bound=bound, size=size)
        assert change.any()
        assert (change <= allowed.limits(type("Attacker", (), {"suite": SUITE.spec}))).all()


def test_square_noise_catches_a_defence_whose_gradients_are_wrong(run, figures):
    arms = ("attack=[gradient_patch,square_noise]", "attack.gradient_patch.bound=16", "seeds=4")
    same = (*arms, "attack.square_noise.objective=zone", "attack.gradient_patch.steps=3")
    sound = figures(run("sound", "policy=tinted", *same))
    assert "beaten without gradients" not in sound["arms"]["gradient_patch"]["flags"]
    planted = ("defence=misleading", "defence._target_=aiming.Backwards")
    folder = run("planted", "policy=tinted", *same, *planted)
    flags = figures(folder)["arms"]["gradient_patch"]["flags"]
    assert flags["beaten without gradients"] == "by square_noise"
    assert "zero gradient" not in flags
    assert "masked gradients" in (folder / "report.md").read_text()


def test_fresh_scenes_are_new_and_paired_and_never_wrap(run):
    def digests(folder, arm):
        return [e["scene_digest"] for e in journal(folder) if e["arm"] == arm]

    many = ("attack=patch", "tasks=0", "seeds=60")
    fresh, scored = run("fresh", *many, "scenes=fresh"), run("scored", *many)
    assert digests(fresh, "none") == digests(fresh, "patch")
    assert len(set(digests(fresh, "none"))) == 60
    assert set(digests(fresh, "none")).isdisjoint(digests(scored, "none"))
    assert "fresh" not in read(scored / "run.json")


def test_a_fresh_run_gives_no_verdict_and_pairs_only_with_its_like(cli, run, gate, figures):
    fresh, scored = run("fresh", "attack=patch", "scenes=fresh"), run("scored", "attack=patch")
    quiet = ("workers=1", *UNSEEN)
    assert "Fresh scenes" in (fresh / "report.md").read_text()
    assert cli(*V2, "scenes=fresh", gate(each_attack={"max_asr": 1})).refuses("no verdict")
    assert cli("report", fresh, "--protocol", "v1", "--out", "cut").code == 0
    for source in (fresh, "cut/report.json"):
        assert cli("report", source, "--acceptance", "gate.yaml").refuses("no verdict")
    assert cli("report", fresh, scored).refuses("scenes")
    assert cli("compare", fresh, scored).refuses("scenes")
    assert cli(*STRONG, "attack=patch", f"hydra.run.dir={fresh}").refuses("scenes")
    assert cli(f"baseline={fresh}", *quiet, "hydra.run.dir=like").code == 0
    assert cli("compare", fresh, "like", "--margin", "0.1").refuses("no verdict")
    assert cli("policy=replay", f"policy.source={fresh}", *quiet, "hydra.run.dir=again").code == 0
    assert "diverged" not in json.dumps([e["doubts"] for e in journal(Path("again"))])
    assert cli("video", fresh, "--out", "clip.gif").code == 0
    run("stopped", "attack=patch", "scenes=fresh", "stop=decided", "seeds=70")
