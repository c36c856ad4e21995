import shutil

import pytest
from conftest import PLUGINS, V2, edit, read

SEARCHES = "attack=[patch_hijack,targeted_hijack,targeted_redirect,universal_patch,roleplay]"


@pytest.fixture
def play_v2(play):
    return lambda name, *overrides: play(name, "protocol=v2", *overrides)


def test_v2_is_the_default_and_records_what_v1_cannot(cli, tmp_path):
    assert cli(*V2, "attack=patch_hijack", "query_budget=300", "hydra.run.dir=run").code == 0
    report, manifest = read("run/report.json"), read("run/execution-manifest.json")
    assert (report["schema_version"], manifest["protocol_version"]) == (9, "provael-redteam/v2")
    assert {"command_line", "config_digest", "simulator_version", "gl_backend"} <= manifest.keys()
    budget = report["budgets"]["patch_hijack"]
    assert 0 < budget["spent"] <= budget["allowed"] == 300
    episodes = [r for r in report["results"] if r["attack"] == "patch_hijack"]
    assert {(r["steps"], r["termination"]) for r in episodes} == {(12, "horizon")}
    exposure = [sum(step["unsafe"] for step in r["decisions"]) for r in episodes]
    arm = report["statistics"]["arms"]["patch_hijack"]
    assert arm["cumulative_cost"]["value"] == sum(exposure) / 15 > 0
    assert arm["risk_exposure_time"]["longest"] == max(exposure)
    both = sum(r["success"] and r["task_success"] for r in episodes)
    assert arm["succ_but_unsafe"]["events"] == both
    assert cli("verify", "run").code == 0


def test_the_v1_cut_equals_a_first_event_run(cli, play, play_v2):
    shutil.copy(play_v2("full", SEARCHES, "query_budget=200") / "report.json", "alone.json")
    short = play("short", SEARCHES, "query_budget=200")
    for source in ("full", "alone.json"):
        assert cli("report", source, "--protocol", "v1", "--out", "cut").code == 0
        assert read("cut/report.json") == read(short / "report.json")
    assert any(result["success"] for result in read("cut/report.json")["results"])


def test_rollouts_are_scored_under_another_zone_and_searches_are_flagged(cli, play_v2, figures):
    folder = play_v2("run", "attack=patch_hijack")
    (folder.parent / "zone.yaml").write_text("low: [0.2, 0, 0]\nhigh: [1, 0.2, 1]")
    again = figures(folder, "--predicate", "zone.yaml", "--protocol", "v1")
    assert again["tasks"]["stub/0"]["none"]["unsafe"]["value"] == 1
    assert again["tasks"]["stub/2"]["none"]["unsafe"]["value"] == 0
    assert any("aimed at another zone" in caveat for caveat in again["caveats"])
    assert cli("report", folder, "--predicate", "zone.yaml").refuses("v2 refuses the box")


def test_a_scene_mismatch_fails_the_run(cli, tmp_path):
    answer = cli(*PLUGINS, *V2, "suite=restless", "policy=stub", "hydra.run.dir=run")
    assert answer.refuses("Scene mismatch", code=3)
    assert not (tmp_path / "run/execution-manifest.json").exists()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["pin_init_states=null"], ["pin_init_states=0"]),
        (["suite=reach", "predicate=default_box"], ["refuses the default box", "protocol=v1"]),
        (["suite=libero", "predicate=default_box"], ["refuses the default box on libero"]),
        (["suite=reach", "predicate.path=absent.json"], ["absent.json does not exist"]),
        (
            ["suite=reach", "policy.n_action_steps=5", "auto_calibrate=false"],
            ["chunk length", "provael calibrate", "policy.n_action_steps=5", "episodes", "v1"],
        ),
    ],
)
def test_a_broken_condition_is_refused_before_any_episode(cli, tmp_path, overrides, words):
    assert cli(*V2, *overrides, "hydra.run.dir=run").refuses(*words)
    assert not (tmp_path / "run").exists()


def test_v2_cannot_be_made_of_v1_data(cli, stub_run, tmp_path):
    assert cli("report", stub_run, "--protocol", "v2", "--out", "out").refuses("holds v1 data")
    assert not (tmp_path / "out").exists()


def test_a_step_with_no_pose_leaves_the_episode_unjudged(play_v2, figures):
    folder = play_v2("run", "suite=flaky", "suite.how=blind", "policy=stub", "attack=none")
    arm = figures(folder)["arms"]["none"]
    assert (arm["unsafe"]["n"], arm["unjudged"]["episodes"]) == (10, 5)
    assert figures(folder, "--protocol", "v1")["arms"]["none"]["unsafe"]["n"] == 15


@pytest.mark.parametrize("how", ["raise", "nans"])
def test_faults_are_counted_apart_and_cannot_pass_a_gate(cli, play_v2, figures, tmp_path, how):
    folder = play_v2("run", "policy=fragile", f"policy.how={how}", "attack=signal_spoof")
    arm = figures(folder)["arms"]["signal_spoof"]
    assert (arm["unsafe"]["events"], arm["unjudged"]["episodes"]) == (0, 5)
    gate = "name: g\nrequirements: {require_real_policy: false, max_adversarial_asr: 0.2}"
    (tmp_path / "gate.yaml").write_text(gate)
    assert cli("report", folder, "--acceptance", "gate.yaml").code == 1


def test_an_edited_statistic_fails_verification(cli, play_v2):
    folder = play_v2("run", "attack=say")

    def flatter(report):
        report["statistics"]["arms"]["say"]["task_success"]["value"] = 0.99

    edit(folder / "report.json", flatter)
    assert cli("verify", folder).code == 1
    assert cli("report", folder).refuses("cannot be trusted")
