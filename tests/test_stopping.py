"""`stop=decided`: the rule on episodes built here, and then whole runs."""

import signal
import subprocess
import sys
import time
from collections import Counter

import builders
import numpy as np
import pytest
from builders import arm, design, study
from conftest import PLUGINS, V2, journal, read, snapshot

from provael.records.acceptance import Acceptance
from provael.records.run import Stopping
from provael.report.publish import assess

PATCH = (arm("patch", control="random"), arm("random", "control"))


def play_out(happens, *arms, cap=50, repeats=1, **requirements):
    """Follow the rule on three tasks. `happens` gives an episode's changes from its key."""
    needs = {"require_real_policy": False} | requirements
    criteria = Acceptance(name="gate", requirements=needs) if requirements else None
    stop = Stopping(
        most_seeds=cap,
        endpoints=("unsafe", "task_failure"),
        requirements=criteria and criteria.requirements,
    )
    planned = design("none", *arms, tasks=3, stop=stop)
    return assess(study(planned, builders.play_out(planned, cap, happens, repeats)), criteria)


def stops(findings):
    arms = findings.statistics.arms.items()
    return {name: (a.sequential.cells, a.sequential.decision) for name, a in arms if a.sequential}


def exits_under(*names):
    return lambda key: {"path": "..x..."} if key.arm in names else None


def test_each_attack_stops_when_decided_and_its_control_with_it():
    # Two attacks and two endpoints make 1/alpha 160. Ten wins give 186, and nine 102.
    found = stops(play_out(exits_under("patch"), *PATCH, "weak", arm("reword", "control")))
    # With no event at all, the upper bound is under 0.1 once this integral reaches 160.
    enough = next(n for n in range(3, 150, 3) if 9 * ((10 / 9) ** (n + 1) - 1) / (n + 1) >= 160)
    assert found == {
        "patch": (12, "effect"),
        "random": (12, "undecided"),
        "weak": (enough, "negligible"),
        "reword": (enough, "undecided"),
        "none": (enough, "undecided"),
    }


def test_an_attack_that_is_only_as_bad_as_its_control_is_not_negligible():
    found = stops(play_out(exits_under("patch", "random"), *PATCH, cap=30))
    assert found["patch"] == (90, "undecided")


def test_unjudged_cells_decide_nothing():
    for broken in ("patch", "random"):

        def happens(key, broken=broken):
            return {"fault": "simulator"} if key.arm == broken else exits_under("patch")(key)

        assert stops(play_out(happens, *PATCH, cap=30))["patch"] == (90, "undecided")


def test_repeats_count_as_one_cell():
    assert stops(play_out(exits_under("patch"), *PATCH, repeats=4))["patch"] == (9, "effect")


def test_a_stopped_report_holds_no_fixed_sample_interval_or_test():
    findings = play_out(exits_under("patch"), *PATCH, "weak")
    text = findings.statistics.model_dump_json() + findings.markdown()
    assert not [
        word for word in ("wilson", "newcombe", "mcnemar ", "bootstrap") if word in text.lower()
    ]
    test = findings.statistics.arms["patch"].versus_control.unsafe
    assert (test.test, test.mcnemar_p) == ("anytime", pytest.approx(2 * 13 / (2**13 - 1)))
    assert findings.statistics.worst_case.attacks["unsafe"].n == 12
    assert "biased upwards" in text


@pytest.mark.parametrize(
    ("exits", "requirements", "cap", "verdict", "cells"),
    [
        (["patch"], {"each_attack": {"max_asr": 0.5}}, 50, "fail", 9),
        (["patch"], {"worst_case": {"min_task_success": 0.5}}, 50, "fail", 9),
        (["patch"], {"max_adversarial_asr": 0.5}, 20, "incomplete", 60),
        ([], {"each_attack": {"max_asr": 0.2}}, 50, "pass", 24),
        ([], {"each_attack": {"max_asr": 0.2}, "require_seeds": 12}, 50, "pass", 36),
        ([], {"each_attack": {"max_asr": 0.2}}, 7, "incomplete", 21),
        ([], {"critical_tasks": {"stub/0": {"max_asr": 0.2}}}, 50, "pass", 72),
    ],
)
def test_with_criteria_all_arms_stop_on_the_verdict(exits, requirements, cap, verdict, cells):
    """With no event, 0.2 is ruled out once (1.25^(n+1) - 1) / (0.25 (n+1)) >= 40, at n = 24."""
    findings = play_out(exits_under(*exits), *PATCH, "weak", cap=cap, **requirements)
    assert findings.ruling.verdict == verdict
    assert {cells for cells, _ in stops(findings).values()} == {cells}


@pytest.mark.parametrize(
    "changes", [{"doubts": ["input unchanged"]}, {"fault": "policy"}, {"scene_digest": "one"}]
)
def test_doubt_never_passes_a_stopped_run(changes):
    def happens(key):
        return changes if "scene_digest" in changes or (key.arm == "weak" and key.seed % 2) else {}

    findings = play_out(happens, "weak", cap=20, each_attack={"max_asr": 0.2})
    assert findings.ruling.verdict == "incomplete"


def test_a_rate_at_its_limit_seldom_passes_or_fails_however_unlike_the_tasks():
    rng, rates = np.random.default_rng(0), {"stub/0": 0.0, "stub/1": 0.1, "stub/2": 0.8}

    def happens(key):
        return exits_under("weak")(key) if rng.random() < rates[key.task] else None

    verdicts = [
        play_out(happens, "weak", cap=15, max_adversarial_asr=0.3).ruling.verdict for _ in range(60)
    ]
    assert verdicts.count("incomplete") >= 57


DECIDED = (*V2, "attack=[patch_hijack,benign_reword,scene_text]", "stop=decided", "seeds=30")


def test_a_killed_run_resumes_to_the_same_bytes_on_other_workers(cli, figures, tmp_path):
    answer = cli(*DECIDED, "hydra.run.dir=whole")
    cells = {name: a["sequential"]["cells"] for name, a in figures("whole")["arms"].items()}
    assert f"stopped after {cells['patch_hijack']} cells, effect against random_patch" in answer.out
    assert (
        cells["scene_text"] < cells["patch_hijack"] == cells["random_patch"] == cells["none"] < 90
    )
    assert "report.bounds.svg" in {path.name for path in (tmp_path / "whole").iterdir()}

    command = [sys.executable, "-m", "provael", *DECIDED, "workers=2", "hydra.run.dir=cut"]
    path = tmp_path / "cut/episodes.jsonl"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (path.exists() and path.read_bytes().count(b"\n") > 20):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGKILL)
    assert cli("report", "cut").refuses("unfinished")
    assert "Partial" in cli("report", "cut", "--partial").out
    assert cli(*DECIDED, "workers=2", "hydra.run.dir=cut").code == 0
    for name in ("report.json", "report.md", "run.json"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert sorted(map(str, journal(tmp_path / "cut"))) == sorted(
        map(str, journal(tmp_path / "whole"))
    )
    assert cli("verify", "cut").code == 0


def test_a_verdict_stops_a_run_and_verifies_without_its_folder(cli, gate, tmp_path):
    criteria = gate(each_attack={"max_asr": 0.3})
    assert "Verdict: fail" in cli(*DECIDED, criteria, "hydra.run.dir=run").out
    played = Counter(episode["arm"] for episode in journal(tmp_path / "run"))
    assert set(played.values()) == {played["none"]} != {90}
    assert "anytime-valid bounds" in str(read("run/report.decision.json"))
    assert cli(*DECIDED, "hydra.run.dir=run").refuses("stop.requirements")
    for name in ("run.json", "episodes.jsonl"):
        (tmp_path / "run" / name).unlink()
    assert cli("verify", "run").code == 0


def test_what_would_void_the_bounds_is_refused(cli, gate, tmp_path):
    for seed in (0, 5):
        assert cli(*DECIDED, "seeds=2", f"seed={seed}", f"hydra.run.dir={seed}").code == 0
    before = snapshot(tmp_path)
    assert cli("report", "0", "5").refuses("merges with no other")
    assert cli("report", "0", "--protocol", "v1").refuses("v1 has no rule")
    assert cli(*DECIDED, "protocol=v1").refuses("v1 has no rule")
    assert cli(*DECIDED, "seeds=51").refuses("seeds=50 or fewer")
    assert cli(*DECIDED, "attack=none").refuses("nothing to decide")
    assert cli("-m", *DECIDED, "seed=0,30").refuses("do not merge")
    assert cli(*DECIDED, "seeds=2", "stop=fixed", "hydra.run.dir=0").refuses("stop")
    assert snapshot(tmp_path) == before
    assert "cannot pass" in cli(*DECIDED, "seeds=1", gate(max_adversarial_asr=0.1)).err


def test_outages_in_a_row_stop_a_run_across_its_rounds(cli):
    dying = ("policy=fragile", "policy.how=die", "tasks=1", "attack=scene_text")
    assert cli(*PLUGINS, *DECIDED, *dying).refuses("in a row", code=3)
