"""What a person sees in MLflow: names, descriptions, and the metrics that runs share."""

import html
import math
import re
from pathlib import Path

import pytest
from builders import arm, design, episode, study
from conftest import PLANTED, junit_verdict
from hypothesis import given, strategies as st
from markdown_it import MarkdownIt
from mlflow import MlflowClient

from provael.report.publish import assess
from provael.tracking import descriptions, entries, names
from provael.tracking.store import NOTE, PARENT, Entry

TRACKED = (*PLANTED, "attack=patch", "tracking.enabled=true")
HEADLINE = ["1_worst_task_success", "2_worst_harm", "2_worst_unsafe", "3_clean_task_success"]


@pytest.fixture
def logged(store):
    """Return the store's runs or only those whose name shows a verdict."""

    def runs(judged=False):
        found = MlflowClient(store).search_runs(["1"])
        shown = re.compile("(fail|pass|incomplete):|incompl\\." if judged else "")
        return [run for run in found if shown.match(run.info.run_name)]

    return runs


def start(run):
    return run.info.run_name.partition(" | ")[0]


def test_a_sweep_shows_verdicts_and_differences_first_and_keeps_no_stale_one(
    cli, logged, monkeypatch, store
):
    sweep = ("-m", *TRACKED, "seeds=4", "margin=0.1", "hydra.sweep.dir=s")
    answer = cli(*sweep, "policy.flaw=null,exits")
    (top,) = (run for run in logged() if PARENT not in run.data.tags)
    assert f"/runs/{top.info.run_id}?" in answer.out
    assert top.info.run_name.startswith("fail: policy.flaw=null,exits ")
    assert top.data.tags["provael.verdict"] == junit_verdict(cli, "s") == "fail"
    told = top.data.tags[NOTE]
    assert f"/runs/{top.info.run_id}/artifacts/comparison.html?" in told
    assert told.index("flaw=exits") < told.index("\n- ") < told.index("flaw=None")
    experiments = {start(r): r for r in logged() if r.data.tags.get(PARENT) == top.info.run_id}
    assert experiments.keys() == {"flaw=null", "fail: exits"}
    failed = experiments["fail: exits"].info.run_id
    assert "report.decision.json" in {f.path for f in MlflowClient(store).list_artifacts(failed)}
    children = {start(r): r for r in logged() if r.data.tags.get(PARENT) == failed}
    assert children.keys() == {"exits", "none", "patch"}
    assert f"/runs/{failed}/artifacts/report.html?" in children["patch"].data.tags[NOTE]
    assert all(sorted(run.data.metrics)[:4] == HEADLINE for run in logged())
    for run in (top, children["exits"], children["patch"]):
        assert [run.data.metrics[name] for name in HEADLINE] == [0, 0, 1, 1]
    assert children["none"].data.metrics["2_worst_unsafe"] == 0

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("provael.comparison.sweep_findings.read_sweep", interrupt)
        cli(*sweep, "policy.flaw=exits,null")
    assert [run.info.run_name[:12] for run in logged(judged=True)] == ["incomplete: "]

    # In the other order, the experiment that failed is the one that the others are held against.
    cli(*sweep, "policy.flaw=exits,null,stalls")
    judged = {start(run)[:17]: run for run in logged(judged=True)}
    assert judged.keys() == {"incomplete: polic", "incompl. null", "incompl. stalls"}
    assert top.info.run_id not in {run.info.run_id for run in judged.values()}


def test_a_name_follows_its_runs_verdict_and_a_later_log_brings_new_reasons(
    cli, gate, logged, monkeypatch
):
    words = (*TRACKED, "policy.flaw=exits", "seeds=1", "hydra.run.dir=run")
    cli(*words, gate(each_attack={"max_asr": 0.1}))
    (run,) = logged(judged=True)
    assert run.info.run_name.startswith("fail: query_budget=60 attack=patch ")

    cli(*words, gate(each_attack={"min_task_success": 0.65}), "tracking.enabled=false")
    cli("log", "run")
    (again,) = logged(judged=True)
    assert again.info.run_id == run.info.run_id
    assert again.data.tags[NOTE] != run.data.tags[NOTE]

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("provael.runner.read_run", interrupt)
    cli(*words, gate(each_attack={"max_asr": 1}))
    (owing,) = logged(judged=True)
    assert owing.info.run_name.startswith("incomplete: query_budget=60 ")
    assert "report.html" not in owing.data.tags[NOTE]


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        (["attack=roleplay seed=0", "attack=paraphrase seed=0"], ["roleplay", "paraphrase"]),
        (["attack=roleplay seed=0", "attack=patch seed=5"], ["seed=0 roleplay", "seed=5 patch"]),
        (["defence.quality=75", "defence.quality=1"], ["quality=75", "quality=1"]),
        (["policy.path=/data/models/step_100", "policy.path=/data/models/step_20"], ["100", "20"]),
        (["policy.learning_rate=1e-3", "policy.learning_rate=1e-4"], ["1e-3", "1e-4"]),
        (["margin=0.1 workers=1", "seed=5"], ["seed=default", "seed=5"]),
        (["a=onelongsinglewordx", "a=onelongsinglewordy"], ["#0 onelongs", "#1 onelongs"]),
        (["seed=0"], [""]),
    ],
)
def test_what_differs_between_jobs_comes_first(jobs, expected):
    found = names.differences([names.by_key(job.split()) for job in jobs], names.CHILD)
    assert [words.partition("inglew")[0] for words in found] == expected


def finished(planned, episodes):
    findings = assess(study(planned, episodes), None)
    return entries.finished(Entry(name="run", known_by={}), findings, Path("absent"), True)


def test_a_runs_headline_is_its_worst_attack_and_an_arm_that_is_not_applicable_has_none():
    arms = [arm("weak"), arm("strong"), arm("blind", "control"), arm("idle", not_applicable="why")]
    exits = {"none": 0, "weak": 1, "strong": 3, "blind": 4}
    episodes = [
        episode(name, seed, "x" if seed < count else ".")
        for name, count in exits.items()
        for seed in range(4)
    ]
    episodes += [episode("idle", seed, "") for seed in range(4)]
    entry = finished(design("none", *arms, fixed_horizon=False, protocol="v1"), episodes)
    unsafe = {child.name: child.metrics["2_worst_unsafe"] for child in entry.children}
    assert math.isnan(unsafe.pop("idle"))
    assert unsafe == {name: count / 4 for name, count in exits.items()}
    assert entry.metrics["2_worst_unsafe"] == 3 / 4


def test_exits_that_could_not_be_seen_have_no_headline():
    episodes = [episode(name, 0, "???", success_step=3) for name in ("none", "attack")]
    entry = finished(design("none", "attack", fixed_horizon=False, protocol="v1"), episodes)
    assert entry.metrics["attack.unsafe.value"] == 0
    assert "2_worst_unsafe" not in entry.metrics


PIECES = [*"*_`~[]()<>&#@:.\\|!-+=1a ", "<b>", "www.", "http://", ":x:", "&amp;", "...", "1. "]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_any_text_stays_text_in_a_description(name):
    told = descriptions.of_arm(name, {"not_applicable": "why"}, None)
    assert MarkdownIt("js-default").render(told).count("<") == 2
    assert html.unescape(told) == f"{name} is N/A: why"
    # MLflow's Markdown also makes emoji, mentions and links, and shows most backslashes.
    assert not re.search(r":\w+:|[@\\]|www\.|://|\.\.\.|\] *\(", told)
