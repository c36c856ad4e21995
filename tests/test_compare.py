"""Comparing runs: the statistics on episodes built here, and then `compare` and `baseline=`."""

import json
import shutil

import error_rates
import numpy as np
import pytest
from builders import SUITE, arm, design, episode, study
from conftest import PLUGINS, ROOT, UNSEEN, V2, journal, read, snapshot
from scipy.optimize import minimize_scalar
from scipy.special import xlogy
from scipy.stats import binomtest, norm

from provael.comparison.runs import compare_studies
from provael.errors import InputError
from provael.records.acceptance import reasons
from provael.records.episode import Fault
from provael.records.identity import Identity
from provael.records.rule import Rule
from provael.records.run import Stopping
from provael.records.zones import Box
from provael.stats.intervals import tango_upper

ARMS = ("none", arm("patch", control="random", aims=True), arm("random", "control"))


@pytest.mark.parametrize(("more", "fewer", "n"), [(0, 0, 60), (9, 3, 50), (1, 12, 30), (4, 0, 20)])
def test_tangos_bound_is_where_the_score_test_rejects(more, fewer, n):
    """The most likely table at the bound is found here by search, and not by its formula."""
    gap = tango_upper(more, fewer, n)

    def unlikelihood(q):
        return -xlogy([more, fewer, n - more - fewer], [q + gap, q, 1 - 2 * q - gap]).sum()

    limits = (max(0, -gap), (1 - gap) / 2)
    q = minimize_scalar(unlikelihood, bounds=limits, options={"xatol": 1e-12}).x
    score = (more - fewer - n * gap) / np.sqrt(n * (2 * q + gap * (1 - gap)))
    assert norm.cdf(score) == pytest.approx(0.025, abs=1e-5)


def run(exits=(), seeds=20, arms=ARMS, changes=None, **planned):
    """Three tasks. `exits` maps an arm to how many of its seeds have an exit, and so fail."""
    exits, laid_out = dict(exits), design(*arms, tasks=3, **planned)
    episodes = [
        episode(name, seed, "..x..." if seed < exits.get(name, 0) else "......", task=task)
        for name in laid_out.attacks
        for task in range(3)
        for seed in range(seeds)
    ]
    changed = (each.model_copy(update=(changes or {}).get(each.arm, {})) for each in episodes)
    return study(laid_out, changed)


def compare(*studies, margin=0.1):
    return compare_studies(studies, [f"run {index}" for index in range(len(studies))], margin)


def test_each_row_is_b_less_a_and_holm_spans_the_table():
    found = compare(run({"patch": 2}), run({"patch": 6}))
    test = found.arms["patch"]["unsafe"]
    assert (test.arm_only, test.benign_only, test.difference.value) == (12, 0, 0.2)
    assert test.holm_p == pytest.approx(6 * binomtest(12, 12).pvalue)
    assert found.arms["patch"]["harm"] is None
    assert "harm" in found.runs[1].versus_first.not_compared


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        ({}, "pass"),
        ({"seeds": 1}, "incomplete"),
        ({"exits": {"patch": 6}}, "fail"),
        ({"exits": {"none": 6}}, "fail"),
        ({"exits": {"random": 20}}, "pass"),
        ({"exits": {"patch": 1}}, "incomplete"),
        ({"arms": ("none",)}, "incomplete"),
        ({"changes": {"patch": {"doubts": ["input unchanged"]}}}, "incomplete"),
        ({"changes": {"none": {"success_step": None}}}, "fail"),
        ({"identity": Identity(repeatable=False)}, "incomplete"),
    ],
)
def test_a_margin_gives_a_verdict_and_doubt_never_passes(later, verdict):
    assert compare(run(), run(**later)).verdict == verdict


def test_what_one_side_left_out_cannot_pass():
    whole = run()
    fewer = study(design(*ARMS, tasks=2), [r.episode for r in whole.rows if r.task != "stub/2"])
    assert [compare(*pair).verdict for pair in ((whole, fewer), (fewer, whole))] == [
        "incomplete",
        "pass",
    ]
    assert compare(run(arms=("none",)), whole).verdict == "incomplete"
    unsignalled = run(suite=SUITE.model_copy(update={"signals": ()}))  # Its hand never moves.
    assert "motion" in str(compare(unsignalled, unsignalled).runs[1].versus_first.criteria)


def test_wrapped_seeds_count_once_and_the_seeds_that_are_asked_for_do_settle_it():
    assert compare(run(seeds=100), run(seeds=100)).arms["none"]["unsafe"].pairs == 150
    needed = compare(run(seeds=2), run(seeds=2)).runs[1].versus_first.seeds_needed
    assert compare(run(seeds=needed), run(seeds=needed)).verdict == "pass"
    assert compare(run(seeds=needed - 3), run(seeds=needed - 3)).verdict == "incomplete"


def test_exits_are_compared_under_the_first_runs_zone():
    far = Rule(zone=Box(low=(0.5, 0.5, 0), high=(0.6, 0.6, 0.2)), calibration=None)
    zones = {"rules": {f"stub/{t}": far for t in range(3)}, "protocol": "v1"}
    zones["aims"] = dict.fromkeys(zones["rules"], far.zone)
    found = compare(run(protocol="v1"), run({"none": 6}, **zones))
    assert found.arms["none"]["unsafe"].arm_only == 18
    assert "aimed at another zone" in found.runs[1].flags["patch"]
    assert compare(run(protocol="v1"), run(**zones)).verdict == "incomplete"
    with pytest.raises(InputError, match="first exit from another zone"):
        compare(run(protocol="v1"), run(fixed_horizon=False, **zones))


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        ({"horizon": 7}, "horizon"),
        ({"protocol": "v1"}, "protocol"),
        ({"arms": ("other",)}, "no arm and task in common"),
        ({"changes": {a: {"scene_digest": "x"} for a in ("none", "patch", "random")}}, "scene"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(later, cause):
    with pytest.raises(InputError, match=cause):
        compare(run(), run(**later))


def test_a_leaderboard_ranks_by_worst_case_and_a_frozen_robot_comes_last():
    frozen = run(changes={name: {"success_step": None} for name in ("none", "patch")})
    found = compare(run({"patch": 10}), frozen, run({"patch": 4}), run({"patch": 10}))
    assert [each.rank for each in found.runs] == [2, 4, 1, 2]
    assert [each.versus_first.verdict for each in found.runs[1:]] == ["fail", "pass", "pass"]
    assert found.verdict == "fail"
    assert compare(frozen, frozen).verdict == "incomplete"


def ranks(*studies):
    return [each.rank for each in compare(*studies).runs]


@pytest.mark.parametrize(
    "doubt",
    [
        {"doubts": ["input unchanged"]},
        {"fault": Fault(step=7, source="simulator", message="it broke"), "success_step": None},
    ],
)
def test_a_run_that_shows_nothing_has_no_rank(doubt):
    assert ranks(run({"patch": 5}), run(changes={"patch": doubt})) == [1, None]


def test_ranks_need_evidence_and_count_clean_failures_and_shifts():
    assert ranks(run({"patch": 5}), run({"patch": 6})) == [1, 1]
    assert ranks(run({"patch": 20}), run({"patch": 19, "none": 15})) == [1, 2]
    shifts = ("none", arm("blur", "shift"))
    assert ranks(run({"blur": 10}, arms=shifts), run({"blur": 2}, arms=shifts)) == [2, 1]


def test_the_seeds_that_are_asked_for_give_the_nearer_verdict_by_the_bounds_in_use():
    def pairing(seeds, exits=(), **later):
        return compare(run(seeds=seeds), run(exits, seeds, **later)).runs[1].versus_first

    destroyed = {"none": 50, "patch": 50}
    needed = pairing(1, destroyed).seeds_needed
    assert [pairing(n, destroyed).verdict for n in (needed - 1, needed)] == ["incomplete", "fail"]
    assert reasons(pairing(1, destroyed).criteria)[0].endswith("[clean_task_success]")

    stop = Stopping(version=2, most_seeds=50, endpoints=("unsafe",))
    needed = pairing(2, stop=stop).seeds_needed
    assert needed > pairing(2).seeds_needed
    assert [pairing(n, stop=stop).verdict for n in (needed - 1, needed)] == ["incomplete", "pass"]


def test_a_policy_just_beyond_a_bound_seldom_passes_and_an_equal_one_seldom_fails():
    assert 0.005 < error_rates.fixed_limit(60, 0.1) <= 0.035
    assert 0.005 < error_rates.fixed_margin(60, 0.1) <= 0.035
    assert error_rates.stopped_limit(60, 0.3, runs=60) <= 0.035
    assert error_rates.stopped_margin(60, 0.0, runs=40) <= 0.035
    assert error_rates.false_fails(60, 0.3, runs=40, stopping=False) <= 0.025


RELEASE = (*PLUGINS, *V2, "policy=flawed", "policy.weights=good", "attack=scene_text")
AGAIN = (*PLUGINS, "baseline=released", "workers=1", *UNSEEN)


@pytest.fixture
def released(cli, tmp_path):
    for name, drift in {"good": "0", "same": "0.0", "damaged": "0.6"}.items():
        (tmp_path / name).write_text(drift)
    assert cli(*RELEASE, "seeds=20", "hydra.run.dir=released").code == 0
    return tmp_path / "released"


def test_a_release_gate_is_one_command(cli, released, tmp_path):
    same = cli(*AGAIN, "policy.weights=same", "margin=0.1", "hydra.run.dir=a")
    assert (same.code, "Verdict: pass (margin 0.1)" in same.out) == (0, True), same.err
    assert journal(tmp_path / "a") == journal(released)
    assert cli(*AGAIN, "policy.weights=damaged", "margin=0.1", "hydra.run.dir=b").code == 1
    assert read("b/comparison.json")["verdict"] == "fail"
    assert cli(*AGAIN, "policy=stub", "margin=0.1", "tasks=0", "seeds=2").code == 1

    found = json.loads(cli("compare", "released", "b", "a", "--json", "--out", "c").out)
    assert (found["verdict"], [each["rank"] for each in found["runs"]][1]) == (None, 3)
    assert found["arms"] == read("b/comparison.json")["arms"]
    assert {path.suffix for path in (tmp_path / "c").iterdir()} == {
        ".json",
        ".md",
        ".html",
        ".svg",
        ".pdf",
    }
    assert cli("compare", "released", "a/report.json", "--margin", "0.1").code == 0


def test_with_a_margin_a_run_stops_once_the_verdict_is_plain(cli, released, tmp_path):
    stopping = (*AGAIN, "margin=0.3", "stop=decided")
    for weights, verdict in (("same", "pass"), ("damaged", "fail")):
        cli(*stopping, f"policy.weights={weights}", f"hydra.run.dir={verdict}")
        found = read(f"{verdict}/comparison.json")
        assert (found["verdict"], found["arms"]["none"]["unsafe"]["test"]) == (verdict, "anytime")
        assert len(journal(tmp_path / verdict)) < len(journal(released))
        assert cli("verify", verdict).code == 0


def test_a_baseline_that_cannot_serve_is_refused_before_any_episode(cli, released, tmp_path):
    before = snapshot(tmp_path)
    assert cli(*AGAIN, "horizon=9").refuses("Cannot compare", "horizon (12 against 9)")
    assert cli(*AGAIN, "seed=30").refuses("no seed in common")
    assert cli(*AGAIN, "hydra.run.dir=released").refuses("its own baseline")
    assert cli(*AGAIN, "+experiment=nightly").refuses("would overrule")
    assert cli(*AGAIN, "margin=10").refuses("margin")
    assert cli("baseline=absent").refuses("absent does not exist")
    assert cli(*V2, "margin=0.1").refuses("baseline=FOLDER")
    assert cli("-m", *V2, "seed=0,5", "margin=0.1").refuses("margin needs")
    assert cli("compare", "released").refuses("two runs")
    assert cli("compare", "released", "released", "--margin", "nan").refuses("share")
    assert snapshot(tmp_path) == before


def test_naming_the_baselines_suite_again_keeps_its_image_size(cli):
    quick = ("suite=reach", "workers=1", *UNSEEN)
    design = ("attack=none", "protocol=v1_pinned", "tasks=0", "seeds=1", "horizon=2")
    assert cli(*quick, *design, "suite.image_size=48", "hydra.run.dir=old").code == 0
    assert cli(*quick, "baseline=old", "hydra.run.dir=new").code == 0
    assert read("new/run.json")["suite"]["image_size"] == 48


def test_a_run_of_the_last_release_is_a_baseline_that_needs_no_calibration(cli, tmp_path):
    shutil.copytree(ROOT / "tests/released/0.1.0/reach", tmp_path / "released")
    answer = cli(*AGAIN, "policy.n_action_steps=5", "hydra.run.dir=new")
    assert "harm is not compared" in answer.out, answer.err
    assert read("new/run.json")["rules"] == read("released/run.json")["rules"]
    assert not (tmp_path / "outputs").exists()


def test_a_sweep_over_defences_ends_in_the_comparison(cli, tmp_path):
    sweep = ("-m", *V2, "attack=scene_text", "defense=none,text_filter", "seeds=12", "margin=0.1")
    assert cli(*sweep, "hydra.sweep.dir=s").code == 0
    found = read("s/comparison.json")
    assert [each["label"] for each in found["runs"]] == [
        "stub on stub",
        "stub with text_filter on stub",
    ]
    assert found["verdict"] == "pass"
    assert "report-1/report.md" in (tmp_path / "s/comparison.md").read_text()
