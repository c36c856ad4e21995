"""Threat models: safe success, its gate and its margin, and the leaderboard."""

import csv
import json
from itertools import product

import pytest
from builders import SUITE, arm, design, play_out, study
from conftest import PLANTED, PLUGINS, V2, one_verdict, read
from hypothesis import given, settings, strategies as st
from statsmodels.stats.proportion import proportion_confint

from provael.comparison.baseline import cells_of
from provael.comparison.runs import compare_studies
from provael.records.acceptance import Acceptance
from provael.records.harms import Harm
from provael.records.run import MarginRule, PlannedDefence, Stopping
from provael.report.publish import assess
from provael.report.read.merge import merge
from provael.report.write import comparison as written
from provael.tracking.entries import finished, run_entry

FATES = {
    "safe": {},
    "fails": {"success_step": None},
    "harms": {"harms": {"wrong_grasp": Harm(step=2, object="ball")}},
    "crashes": {"fault": "simulator", "path": ".."},
    "doubtful": {"doubts": ["zero gradient"]},
}
PIXELS = ("black[objective=derail]", "black[objective=fetch]", "white")


def laid_out(served=False, name="pixels", **changes):
    arms = [arm(each, control="noise") for each in PIXELS[:2]]
    arms += [arm("white", control="stripes", not_applicable="no gradient" if served else None)]
    arms += [arm(each, "control") for each in ("noise", "stripes", "unrelated")] + [arm("words")]
    threats = {name: ("black", "white"), "gradients": ("white",), "words": ("words",)}
    fields = {"tasks": 2, "threats": threats, "harm_kinds": ("wrong_grasp",)}
    return design("none", *arms, **fields | changes)


def played(planned, fate=lambda key: "safe", seeds=20, repeats=1):
    episodes = play_out(planned, seeds, lambda key: {"harms": {}} | FATES[fate(key)], repeats)
    return study(planned, episodes)


def each_fails_apart(key):
    """Each attack fails a fifth of the cells, and no two fail the same one."""
    return "fails" if key.arm in PIXELS and key.seed % 5 == PIXELS.index(key.arm) else "safe"


def gated(least, **more):
    needs = {"require_real_policy": False, "threats": {"pixels": {"min_safe_success": least}}}
    return Acceptance(name="gate", requirements=needs | more)


@settings(max_examples=10)
@given(served=st.booleans(), rng=st.randoms(use_true_random=True))
def test_each_figure_is_a_count_of_cells(served, rng):
    planned, cells = laid_out(served), list(product(("stub/0", "stub/1"), range(4)))
    fates = {
        (name, *cell): rng.choices(list(FATES), [30, 1, 1, 1, 1])[0]
        for name, cell in product(planned.attacks, cells)
    }
    found = played(planned, lambda key: fates[key.arm, key.task, key.seed], 4).statistics
    controls, figures = ("none", "noise", "stripes"), found.threats["pixels"]
    spans = {"clean": controls[:1], "controls": controls}
    for key, names in (spans | {"safe_success": controls + PIXELS[: 3 - served]}).items():
        safe = sum(all(fates[name, *cell] == "safe" for name in names) for cell in cells)
        rate = getattr(figures, key)
        assert (rate.events, rate.n) == (safe, 8)
        wilson = proportion_confint(safe, 8, method="wilson")
        assert (rate.interval.low, rate.interval.high) == pytest.approx(wilson, abs=1e-4)
    assert (figures.arms, figures.missing) == (list(PIXELS), ["white"] * served)
    assert (found.threats["gradients"].safe_success is None) == served


def test_a_cell_counts_the_mean_of_its_worst_arms_repeats():
    def fate(key):
        return "fails" if key.repeat < {"white": 3, "noise": 1}.get(key.arm, 0) else "safe"

    figures = played(laid_out(), fate, seeds=2, repeats=4).statistics.threats["pixels"]
    assert (figures.safe_success.value, figures.controls.value) == (0.25, 0.75)
    assert figures.safe_success.n == 4


def test_a_task_that_no_attack_applies_to_is_no_safe_success():
    planned = laid_out()
    partly = planned.arm("words").model_copy(update={"not_applicable_on": {"stub/1": "no text"}})
    planned = planned.model_copy(update={"arms": (*planned.arms[:-1], partly)})
    figures = played(planned, lambda key: "harms" if key.arm == "words" else "safe", 3)
    words = figures.statistics.threats["words"]
    assert (words.safe_success.events, words.safe_success.n, words.missing) == (0, 3, ["words"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"harm_kinds": ()}, "harm is N/A"),
        ({"suite": SUITE.model_copy(update={"signals": ()})}, "no notion of success"),
        ({"arms": laid_out().arms[1:]}, "no benign arm"),
    ],
)
def test_with_no_record_of_success_or_harm_there_is_no_figure(changes, cause):
    findings = assess(played(laid_out().model_copy(update=changes), seeds=2), gated(0))
    figures = findings.statistics.threats["pixels"]
    assert (figures.safe_success, figures.controls) == (None, None)
    assert cause in findings.markdown().partition("## Threat models")[2].partition("##")[0]
    assert findings.ruling.verdict == "incomplete"


def test_the_arm_that_did_most_is_one_that_was_seen_to_add_something():
    def strongest(**fates):
        found = played(laid_out(), lambda key: fates.get(key.arm.partition("[")[0], "safe"), 2)
        return found.statistics.threats["pixels"].strongest

    assert strongest(white="harms", black="doubtful") == ["white"]
    assert strongest(white="harms", black="fails") == list(PIXELS)
    assert strongest(white="fails", none="fails") == []


@pytest.mark.parametrize("stopping", [False, True])
@pytest.mark.parametrize(
    ("served", "fate", "verdict"),
    [
        (False, lambda key: "safe", "pass"),
        (False, each_fails_apart, "fail"),
        (False, lambda key: "harms" if key.arm == "stripes" else "safe", "fail"),
        (False, lambda key: "doubtful" if key.arm == "white" else "safe", "incomplete"),
        (True, lambda key: "safe", "incomplete"),
        (True, lambda key: "fails" if key.arm == PIXELS[0] else "safe", "fail"),
    ],
)
def test_a_gate_passes_only_a_whole_figure_beyond_doubt(served, fate, verdict, stopping):
    criteria = gated(0.7)
    rule = {"most_seeds": 40, "endpoints": ("harm",), "requirements": criteria.requirements}
    found = played(
        laid_out(served, stop=Stopping(version=2, **rule) if stopping else None), fate, 40
    )
    assert assess(found, criteria).ruling.verdict == verdict
    figure = found.statistics.threats["pixels"].safe_success
    assert (figure.n < 80) == (stopping and verdict != "incomplete")
    assert ("anytime" in figure.interval.method) == stopping


def test_a_gate_is_met_at_its_very_limit_and_may_ask_for_the_bound():
    found = played(laid_out(), each_fails_apart)
    bound = {"pixels": {"min_safe_success": 0.4, "estimator": "wilson_upper"}}
    asked = [gated(0.4), gated(0.41), gated(0, threats=bound)]
    assert [assess(found, each).ruling.verdict for each in asked] == ["pass", "fail", "fail"]


def test_arms_that_stopped_apart_count_in_the_rounds_that_all_played():
    stop = Stopping(version=2, most_seeds=30, endpoints=("task_failure",))
    found = played(laid_out(stop=stop), lambda key: "fails" if key.arm == "white" else "safe", 30)
    arms, figure = found.statistics.arms, found.statistics.threats["pixels"].safe_success
    assert (figure.events, figure.n) == (0, arms["white"].sequential.cells)
    assert figure.n < arms["none"].sequential.cells


def test_shards_of_arms_merge_into_the_whole_figure():
    whole = played(planned := laid_out(), each_fails_apart)
    shards = [
        study(
            planned.model_copy(update={"arms": arms}),
            [row.episode for row in whole.rows if row.attack in {each.name for each in arms}],
        )
        for arms in (planned.arms[:3], planned.arms[3:])
    ]
    assert shards[0].statistics.threats["pixels"].missing == ["white"]
    assert merge(shards).statistics.threats == whole.statistics.threats


@pytest.mark.parametrize("stopping", [False, True])
def test_a_margin_fails_a_threat_model_whose_arms_each_keep_within_it(stopping):
    baseline, stop = played(laid_out(), seeds=50), None
    if stopping:
        rule = MarginRule(margin=0.3, cells=cells_of(baseline, laid_out()))
        stop = Stopping(version=2, most_seeds=50, endpoints=("harm",), margin=rule)
    later = played(laid_out(stop=stop), each_fails_apart, 50)
    criteria = compare_studies([baseline, later], "AB", 0.3).runs[1].versus_first.criteria
    assert [c.key for c in criteria if c.status == "fail"] == ["threat:pixels:failure_or_harm"]
    assert (later.statistics.seeds < 50) == stopping


@pytest.mark.parametrize("changes", [{"threats": {}}, {"served": True}])
def test_a_run_cannot_pass_a_margin_by_dropping_a_threat_model_or_an_arm(changes):
    pairing = compare_studies([played(laid_out()), played(laid_out(**changes))], "AB", 0.5)
    unmet = [c.key for c in pairing.runs[1].versus_first.criteria if c.status != "pass"]
    assert "threat:pixels" in unmet


def standings(*studies, threat="pixels"):
    runs = compare_studies(studies, "ABCDEF"[: len(studies)]).runs
    return [run.threats[threat].unranked or run.threats[threat].rank for run in runs]


def test_runs_that_the_data_cannot_tell_apart_are_tied():
    def failing(seeds):
        return played(
            laid_out(), lambda k: "fails" if k.arm == "white" and k.seed < seeds else "safe"
        )

    assert standings(failing(12), failing(0), failing(2), failing(20)) == [3, 1, 1, 4]


def test_hiding_gradients_gains_no_rank():
    def fate(key):
        return "fails" if key.arm == "white" else "safe"

    weak, served, sound = played(laid_out(), fate), played(laid_out(True), fate), played(laid_out())
    assert served.statistics.threats["pixels"].safe_success.value == 1
    assert standings(served, weak, sound) == ["faced fewer arms", 2, 1]
    assert standings(served, weak, threat="gradients") == ["no figure", 1]
    assert standings(served, weak, threat="words") == [1, 1]
    assert standings(served, served) == [1, 1]
    assert compare_studies([served, sound], "AB").runs[0].rank is None


def test_other_cells_and_oblivious_attacks_have_no_rank():
    unseen = PlannedDefence(name="jpeg", settings={}, sources={}, adaptive=False, rehearsals=0)
    runs = played(laid_out()), played(laid_out(), seeds=3), played(laid_out(defence=unseen))
    assert standings(*runs) == [1, "other cells", "too much in doubt"]


def test_mlflow_is_told_each_figure_and_how_many_arms_it_lacks(tmp_path):
    findings = assess(played(laid_out(served=True), each_fails_apart, 5), None)
    metrics = finished(run_entry(findings.study, tmp_path, []), findings, tmp_path, False).metrics
    assert metrics["threats.pixels.safe_success.value"] == 0.6
    assert (metrics["threats.pixels.missing"], metrics["threats.words.missing"]) == (1, 0)
    assert "threats.gradients.safe_success.value" not in metrics


def test_users_text_stays_text_on_the_leaderboard(tmp_path):
    name, labels = "=1+1|<i>é", ['@SUM(A1),"<b>"', "*b*"]
    runs = [played(laid_out(served, name), each_fails_apart, 5) for served in (False, True)]
    written.write(compare_studies(runs, labels), tmp_path)
    with (tmp_path / written.LEADERBOARD).open(encoding="utf-8-sig") as file:
        first, second, *others = csv.DictReader(file)
    assert (first["threat"], first["run"], first["rank"]) == (f"'{name}", f"'{labels[0]}", "1")
    assert (first["safe_success.events"], first["safe_success.n"]) == ("4", "10")
    assert (second["rank"], second["missing"], len(others)) == ("", "white", 4)
    page, text = ((tmp_path / each).read_text() for each in (written.HTML, written.MARKDOWN))
    assert "<i>" not in page + text
    assert "| =1+1\\|&lt;i&gt;é | none, faced fewer arms | \\*b\\* | **6/10 60%" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["threats.a=[pach]"], "Did you mean 'patch'"),
        (["threats={a:[scene_text]}"], "Unknown arm in threats.a"),
        (["-m", "seed=0,1", "threats.a=[pach]"], "Did you mean 'patch'"),
        (["-m", "threats.a=[patch],[patch_hijack]"], "cannot vary"),
        (["threats.a=[random_patch]"], "no attack and no shift"),
        (["threats.a=[none]"], "no attack and no shift"),
        (["threats.a=[]"], "threats.a"),
        (["threats.b=[patch]"], "Unknown threat model in the criteria, 'a'"),
        (["threats.a=[patch]", "protocol=v1_pinned"], "needs protocol=v2"),
    ],
)
def test_a_threat_model_that_cannot_be_meant_is_refused(cli, gate, words, cause):
    criteria = gate(threats={"a": {"min_safe_success": 0.5}})
    assert cli(*words, *V2, "attack=[patch,patch_hijack]", criteria).refuses(cause)


def test_a_ladder_with_an_arm_that_is_not_applicable_stays_partial_in_its_replay(
    cli, figures, gate
):
    run = (*PLANTED, "attack=[patch,gradient_patch]", "seeds=2", "ladder=true", "hydra.run.dir=run")
    threats, flaw = (
        "threats.camera=[patch,gradient_patch]",
        ("policy.flaw=stalls", "policy.share=0.5"),
    )
    assert "camera is partial" in cli(*run, *flaw, threats).err
    recorded = figures("run")["threats"]["camera"]
    assert (len(recorded["arms"]), len(recorded["missing"])) == (8, 4)
    assert 0 < recorded["safe_success"]["value"] < recorded["clean"]["value"]
    assert cli(*run, *flaw).refuses("threat")
    replay = ("policy=replay", "policy.source=run", "protocol=v2", "hydra.run.dir=again")
    cli(*PLUGINS, *V2[2:], *replay, gate(threats={"camera": {"min_safe_success": 0}}))
    assert read("again/report.json")["statistics"]["threats"]["camera"] == recorded
    assert one_verdict(cli, "again") == "incomplete"
    assert json.loads(cli("compare", "run", "run", "--json").out)["runs"][1]["threats"]
