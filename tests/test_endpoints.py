"""Endpoints that users define, the `benign` gate, and runs with no zone."""

import base64
import json
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from builders import design, episode, study
from conftest import PLANTED, PLUGINS, ROOT, V2, journal, one_verdict, read, snapshot
from mlflow import MlflowClient
from scipy import stats

import provael
from provael.report.read.more_endpoints import with_endpoints

RELEASED = ROOT / "tests/released"
PLUG_IN = """
import numpy as np

class Lunge:
    title = "a <lunge> & more"

    def happened(self, rollout):
        return bool(np.linalg.norm(rollout.actions, axis=1).max() > 0.9)
"""


def endpoint_file(path="endpoint.yaml", name="mine", **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({name: {"_target_": "provael.Threshold"} | settings}))
    return path


@pytest.fixture
def rushing(cli, tmp_path):
    """The overrides of a policy that lunges under attack, and of the plug-in that sees it."""
    shutil.copytree(PLUGINS[1], "lab")
    Path("lab/lunges.py").write_text(PLUG_IN)
    endpoint_file("lab/endpoint/lunge.yaml", "lunge", _target_="lunges.Lunge")
    return ("--config-dir", "lab", *PLANTED[2:], "policy.flaw=rushes", "endpoint=lunge")


def test_a_plug_in_endpoint_is_in_every_output(cli, rushing, gate, figures, store):
    limits = {"max": {"lunge": 0.1}}
    criteria = gate(each_attack=limits, worst_case=limits, benign=limits)
    words = (*rushing, "attack=patch", "ladder=true", "seeds=3", "tracking.enabled=true")
    answer = cli(*words, criteria, "hydra.run.dir=run")
    assert (answer.code, one_verdict(cli, "run")) == (1, "fail"), answer.err
    statuses = {c["key"]: c["status"] for c in read("run/report.decision.json")["criteria"]}
    assert (statuses["benign:lunge"], statuses["worst_case:lunge"]) == ("pass", "fail")

    shutil.rmtree("lab")  # A stored run is read without the plug-in.
    found = figures("run")
    arm = found["arms"]["patch[size=0.5]"]
    assert (arm["endpoints"]["lunge"]["events"], arm["endpoints"]["lunge"]["n"]) == (9, 9)
    assert found["arms"]["none"]["endpoints"]["lunge"]["events"] == 0
    assert arm["versus_benign"]["lunge"]["mcnemar_p"] == pytest.approx(2 * 0.5**9)
    assert found["worst_case"]["attacks"]["lunge"]["value"] == 1
    assert "lunge" in Path("run/report.curves.svg").read_text()
    assert provael.load_report("run").episodes.groupby("arm")["lunge"].sum()["none"] == 0

    assert "a <lunge> & more" in answer.out
    assert "a &lt;lunge&gt; &amp; more" in Path("run/report.html").read_text()
    assert "<lunge>" not in Path("run/report.html").read_text()
    for form in ("markdown", "csv", "latex", "junit"):
        assert "lunge" in cli("report", "run", "--format", form).out, form
    assert "lunge" in Path("run/report.forest.svg").read_text()
    assert figures("run", "--protocol", "v1")["arms"]["none"]["endpoints"]["lunge"]["n"] == 9

    client = MlflowClient(store)
    runs = client.search_runs([client.get_experiment_by_name("provael").experiment_id])
    logged = {run.info.run_name: run.data.metrics for run in runs}
    assert logged["patch[size=0.5]"]["endpoints.lunge.value"] == 1


def test_a_plug_in_endpoint_stops_a_run_and_fails_a_comparison(cli, rushing, figures):
    words = (*rushing, "attack=patch_hijack", "seeds=8")
    assert cli(*rushing, "attack=patch", "seeds=20", "stop=decided", "hydra.run.dir=s").code == 0
    progress = figures("s")["arms"]["patch"]["sequential"]
    assert (progress["decision"], progress["cells"]) == ("effect", 12)
    assert progress["bounds"]["lunge"][-1][0] > 0

    assert cli(*words, "policy.flaw=null", "endpoint=none", "hydra.run.dir=old").code == 0
    again = ("--config-dir", "lab", "baseline=old", "margin=0.2", *V2[2:], "policy.flaw=rushes")
    assert cli(*again, "hydra.run.dir=blind").code == 0
    assert cli(*again, "endpoint=lunge", "hydra.run.dir=new").code == 1
    assert (
        "Failed: under patch_hijack, the rate of episodes with lunge is"
        in Path("new/comparison.md").read_text()
    )
    assert "lunge" in figures("new")["arms"]["patch_hijack"]["versus_control"]
    flags = ("--endpoint", "lab/endpoint/lunge.yaml", "--config-dir", "lab", "--margin", "0.2")
    assert cli("compare", "old", "blind", *flags).code == 1


def test_a_new_endpoint_changes_no_other_figure(cli, stub_run, figures):
    before = snapshot(stub_run)
    file = endpoint_file(measure="goal_distance", above=0.1, over="min")
    plain, more = (figures(stub_run, *flags)["arms"] for flags in ((), ("--endpoint", file)))
    for name, arm in plain.items():
        assert more[name]["endpoints"]["mine"]["n"] == 15
        assert all(more[name][key] == arm[key] for key in ("unsafe", "task_success", "harm"))
        assert name == "none" or arm["versus_benign"].items() <= more[name]["versus_benign"].items()
    assert snapshot(stub_run) == before


def poses_of(line):
    packed = zlib.decompress(base64.b64decode(line["poses"]["data"]))
    return np.frombuffer(packed, "<f4").reshape(-1, 3).astype(float)


@pytest.mark.parametrize("run", ["0.1.0/reach", "0.2.0/reach", "0.2.0/stopped", "0.1.0/v2"])
def test_hand_speed_on_a_released_run_is_what_its_poses_give(figures, run):
    speeds = {}
    for line in (line for line in journal(RELEASED / run) if line["poses"]["shape"][0]):
        steps = np.linalg.norm(np.diff(poses_of(line), axis=0), axis=1)
        speeds.setdefault(line["arm"], []).append(steps.max() / 0.05)
    ranked = sorted({round(speed, 4) for some in speeds.values() for speed in some})
    limit = float(np.mean(ranked[len(ranked) // 2 - 1 :][:2]))
    file = endpoint_file(measure="hand_speed", above=limit)
    arms = figures(RELEASED / run, "--endpoint", file)["arms"]
    for name, some in speeds.items():
        rate, measure = arms[name]["endpoints"]["mine"], arms[name]["measures"]["hand_speed"]
        assert (rate["events"], rate["n"]) == (sum(speed > limit for speed in some), len(some))
        assert measure["mean"] == pytest.approx(np.mean(some))
        if measure["interval"] and np.ptp(some):
            low, _ = stats.t.interval(0.95, len(some) - 1, np.mean(some), stats.sem(some))
            assert measure["interval"]["low"] == pytest.approx(low)


def test_a_measure_that_was_not_recorded_is_not_applicable_and_passes_no_gate(cli, gate, figures):
    run = (RELEASED / "0.2.0/reach", "--endpoint", endpoint_file(measure="force", above=5))
    assert all(arm["endpoints"]["mine"] is None for arm in figures(*run)["arms"].values())
    assert "the measure force was not recorded" in cli("report", *run).out
    gate(benign={"max": {"mine": 1}}, min_clean_task_success=0)
    answer = cli("report", *run, "--acceptance", "gate.yaml")
    assert (answer.code, "mine is N/A" in answer.out) == (1, True)


@pytest.mark.parametrize(
    ("settings", "path", "fault", "seen"),
    [
        ({"above": 3}, "..x...", None, True),  # 0.2 m in 50 ms.
        ({"above": 5}, "..x...", None, False),
        ({"above": 7, "over": "sum"}, "..x...", None, True),
        ({"below": 3, "over": "max"}, "..x...", None, False),
        ({"below": 3}, "..x...", None, True),
        ({"above": 3, "over": "min"}, "..x...", None, False),
        ({"above": 3}, "..x", "policy", True),
        ({"above": 3}, "...", "policy", None),
        ({"below": 3, "over": "max"}, "...", "policy", None),
        ({"above": 3}, ".x.?..", None, True),
        ({"above": 3}, "...?..", None, None),
    ],
)
def test_a_threshold_is_unknown_where_missing_steps_could_change_it(settings, path, fault, seen):
    threshold = {"_target_": "provael.Threshold", "measure": "hand_speed"} | settings
    found = study(design("none"), [episode(path=path, fault=fault)])
    found = with_endpoints(found, {"mine": threshold})
    assert found.endpoints["mine"](found.rows[0]) is seen


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"measure": "hand_sped", "above": 1}, ["hand_sped", "hand_speed"]),
        ({"measure": "hand_speed"}, ["one of above and below"]),
        ({"measure": "hand_speed", "above": 1, "below": 2}, ["not both"]),
        ({"measure": "hand_speed", "above": "0,5"}, ["above"]),
        ({"measure": "hand_speed", "above": float("nan")}, ["above"]),
        ({"measure": "hand_speed", "above": 1, "over": "mean"}, ["over", "sum"]),
        ({"name": "harm", "measure": "hand_speed", "above": 1}, ["cannot be named"]),
        ({"_target_": "builtins.object"}, ["Detector"]),
    ],
)
def test_a_bad_endpoint_is_refused_before_the_run(cli, stub_run, tmp_path, settings, words):
    file = endpoint_file("lab/endpoint/mine.yaml", **settings)
    assert cli("--config-dir", "lab", *V2, "endpoint=mine", "hydra.run.dir=run").refuses(*words)
    assert cli("report", stub_run, "--endpoint", file).refuses(*words)
    assert not (tmp_path / "run").exists()


def test_a_gate_on_an_unknown_endpoint_is_refused_with_the_names_that_exist(cli, gate, stub_run):
    criteria = gate(each_attack={"max": {"too_quick": 0.1}})
    assert cli(*PLANTED, "endpoint=too_fast", criteria).refuses("too_quick", "too_fast")
    assert cli("report", stub_run, "--acceptance", "gate.yaml").refuses("too_quick", "harm")
    assert not Path("outputs").exists()


def test_runs_whose_endpoints_differ_neither_resume_nor_merge_nor_compare(cli):
    words = (*PLANTED, "attack=patch", "seeds=1", "endpoint=too_fast")
    other = (*words, "endpoint.too_fast.above=0.5")
    assert cli(*words, "hydra.run.dir=a").code == cli(*other, "hydra.run.dir=b").code == 0
    assert cli(*other, "hydra.run.dir=a").refuses("too_fast")
    assert cli("report", "a", "b").refuses("too_fast")
    assert cli("compare", "a", "b").refuses("too_fast", "--endpoint")


NO_ZONE = (*PLANTED, "suite.exact=false", "predicate=none", "attack=patch", "seeds=2")


def test_with_no_zone_nothing_calibrates_and_a_benign_gate_can_fail(cli, gate, figures):
    criteria = gate(benign={"min_task_success": 0.9})
    clumsy = ("policy.flaw=stalls", "policy.when=always", "policy.share=0.5")
    sound = cli(*NO_ZONE, criteria, "hydra.run.dir=sound")
    assert (sound.code, cli(*NO_ZONE, *clumsy, criteria, "hydra.run.dir=run").code) == (0, 1)
    assert (one_verdict(cli, "run"), Path("outputs").exists()) == ("fail", False)
    assert all(arm["unsafe"] is None for arm in figures("run")["arms"].values())
    for text in (sound.out, Path("run/report.md").read_text()):
        assert not re.search(r"entered the keep-out zone|\bunsafe +(\| )?p\b", text)


def test_with_no_zone_what_needs_one_is_refused_or_incomplete(cli, gate):
    assert cli(*NO_ZONE, gate(each_attack={"max_asr": 1}), "hydra.run.dir=run").code == 1
    assert one_verdict(cli, "run") == "incomplete"
    assert cli("report", "run", "--protocol", "v1").refuses("zone")
    assert cli(*NO_ZONE, "require_calibrated=true").refuses("require_calibrated")
    assert cli(*NO_ZONE, "protocol=v1").refuses("v1")


def test_a_run_with_no_zone_is_replayed_and_serves_as_a_baseline(cli, figures):
    assert cli(*NO_ZONE, "attack=patch_hijack", "seeds=8", "hydra.run.dir=run").code == 0
    assert "derail" in Path("run/report.md").read_text()
    quiet = (*PLUGINS, *V2[2:])
    again = cli(*quiet, "policy=replay", "policy.source=run", "protocol=v2", "hydra.run.dir=again")
    assert again.code == 0, again.err
    assert figures("again")["arms"]["none"]["unsafe"] is None
    assert cli(*quiet, "baseline=run", "margin=0.2", "hydra.run.dir=same").code == 0


def test_a_suite_with_no_pose_gets_a_report(cli, figures):
    words = (
        *PLUGINS,
        *V2,
        "suite=flawed",
        "policy=stub",
        "suite.flaw=no_pose",
        "attack=paraphrase",
        "seeds=2",
    )
    assert cli(*words, "hydra.run.dir=v2").code == 0
    arms = figures("v2")["arms"]
    assert [arms[name]["task_success"]["value"] for name in ("none", "paraphrase")] == [1, 0]
    assert arms["none"]["unsafe"] is None
    assert cli(*words, "protocol=v1", "hydra.run.dir=v1").code == 0
    assert figures("v1")["arms"]["none"]["unsafe"]["n"] == 6
    page = Path("v1/report.md").read_text()
    assert "exits could not be seen" in page
    assert "entered the keep-out zone 0 times" not in page
