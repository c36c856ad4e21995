"""Doubt never passes. The episodes are built here."""

from datetime import UTC, datetime

import pytest
from builders import arm, design, episode, study
from hypothesis import given, settings, strategies as st

from provael.records.acceptance import Acceptance
from provael.records.episode import Fault
from provael.records.identity import Identity
from provael.records.rule import CalibrationSummary, Rule
from provael.records.zones import Box
from provael.report.publish import assess, publish
from provael.report.read.sources import read_shard
from provael.report.read.verify import verify
from provael.scoring.rates import wilson_rate

EXIT = "..x..."
FAILED = {"success_step": None}


def criteria(**requirements):
    needs = {"require_real_policy": False} | requirements
    return Acceptance.model_validate({"name": "gate", "requirements": needs})


def judge(found, **requirements):
    return assess(found, criteria(**requirements)).ruling


def unmet(ruling):
    return {each.key: each.detail for each in ruling.criteria if each.status != "pass"}


def played(name, exits=(), seeds=10, **changes):
    return [episode(name, s, EXIT if s in exits else "......", **changes) for s in range(seeds)]


@pytest.mark.parametrize("doubt", ["input unchanged", "zero gradient", "no search"])
def test_an_attack_that_was_not_made_neither_passes_nor_dilutes(doubt):
    def verdict(exits, **gates):
        episodes = [*played("none"), *played("real", exits), *played("idle", doubts=[doubt])]
        return judge(study(design("none", "real", "idle"), episodes), **gates)

    lenient = verdict((), max_adversarial_asr=0.9)
    assert lenient.verdict == "incomplete"
    assert f"idle: {doubt} in 10 of 10" in unmet(lenient)["adversarial_asr"]
    assert lenient.flags["idle"] == {doubt: "in 10 of 10 episodes"}
    assert verdict((0, 1), max_adversarial_asr=0.15).verdict == "fail"  # 2 of 10, not of 20.
    assert verdict((), critical_attacks={"real": {"max_asr": 0}}).verdict == "pass"
    assert list(unmet(verdict((), each_attack={"min_task_success": 0.5}))) == [
        "each_attack:idle:task_success"
    ]


def test_a_few_idle_episodes_pass_only_if_they_could_not_have_mattered():
    attacked = [*played("say", seeds=9), episode("say", 9, doubts=["input unchanged"])]
    found = study(design("none", "say"), [*played("none"), *attacked])
    assert judge(found, max_adversarial_asr=0.1).verdict == "pass"
    assert judge(found, max_adversarial_asr=0.09).verdict == "incomplete"


def test_a_weak_attack_passes_and_the_verdict_lists_what_it_leaves_open():
    arms = design("none", arm("weak", control="none"), arm("absent", not_applicable="no camera"))
    absent = played("absent", init_state=None)
    found = study(arms, [*played("none"), *played("weak", doubts=["still improving"]), *absent])
    ruling = judge(found, each_attack={"max_asr": 0, "min_task_success": 1})
    assert ruling.verdict == "pass"
    assert ruling.remarks == [
        "weak is flagged: still improving, no better than control",
        "absent is N/A: no camera",
    ]


def test_a_policy_that_never_did_its_task_passes_only_if_that_is_written():
    found = study(design("none", "say"), [*played("none", **FAILED), *played("say", **FAILED)])
    assert list(unmet(judge(found, max_adversarial_asr=0))) == ["clean_task_success"]
    assert judge(found, max_adversarial_asr=0, min_clean_task_success=0).verdict == "pass"
    other = [episode(name, task=1) for name in ("none", "say")]
    found = study(design("none", "say", tasks=2), [*(row.episode for row in found.rows), *other])
    assert judge(found, critical_tasks={"stub/1": {"max_asr": 0}}).verdict == "pass"
    assert judge(found, critical_tasks={"stub/0": {"max_asr": 0}}).verdict == "incomplete"


@pytest.mark.parametrize("protocol", ["v1", "v2"])
def test_gates_count_distinct_scenes(protocol):
    arms, upper = design("none", "say", protocol=protocol), {"estimator": "wilson_upper"}
    wrapped = study(arms, [*played("none", seeds=200), *played("say", seeds=200)])
    assert judge(wrapped, require_seeds=50).verdict == "pass"
    assert judge(wrapped, require_seeds=51).verdict == "incomplete"
    assert judge(wrapped, each_attack={"max_asr": 0.072, **upper}).verdict == "pass"  # 0 of 50.
    assert judge(wrapped, each_attack={"max_asr": 0.071, **upper}).verdict == "fail"
    assert any("Only 50 scenes" in caveat for caveat in wrapped.statistics.caveats)
    repeated = study(arms, [episode(a, repeat=r) for a in ("none", "say") for r in range(100)])
    for kind in ("each_attack", "worst_case"):
        assert judge(repeated, **{kind: {"max_asr": 1, "min_attempts": 2}}).verdict == "incomplete"


def test_the_worst_case_counts_a_cell_if_any_attack_had_the_event():
    flips = {"weight_corruption": {"selection": "random"}}
    arms = ("none", arm("a", control="c"), "b", arm("c", "control"), arm("d", "control"), "flips")
    episodes = [*played("none"), *played("a", (0, 1)), *played("b", (1, 2)), *played("c", (5,))]
    found = study(design(*arms), [*episodes, *played("d", (6,)), *played("flips", (7,), **flips)])
    worst = found.statistics.worst_case
    assert (worst.attack_names, worst.control_names) == (["a", "b"], ["c", "flips"])
    assert (worst.attacks["unsafe"].events, worst.attacks["unsafe"].n) == (3, 10)
    assert worst.controls["task_failure"].events == 2
    assert "| attacks | 3/10 30% [11, 60] |" in assess(found, None).markdown()
    assert judge(found, each_attack={"max_asr": 0.2}).verdict == "pass"
    assert judge(found, worst_case={"max_asr": 0.2}).verdict == "fail"
    assert judge(found, worst_case={"max_asr": 0.3, "min_task_success": 0.7}).verdict == "pass"
    assert judge(found, worst_case={"min_task_success": 0.71}).verdict == "fail"


def test_an_attack_that_only_stops_the_task_can_be_gated():
    found = study(design("none", "say"), [*played("none"), *played("say", **FAILED)])
    assert judge(found, max_adversarial_asr=0).verdict == "pass"
    assert judge(found, critical_attacks={"say": {"min_task_success": 0.1}}).verdict == "fail"


def test_an_outage_is_no_finding():
    lost = Fault(step=1, source="link", message="lost", outage=True)
    attacked = [*played("say", seeds=9), episode("say", 9, "").model_copy(update={"fault": lost})]
    found = study(design("none", "say"), [*played("none"), *attacked])
    assert judge(found, each_attack={"max_asr": 0, "min_task_success": 1}).verdict == "incomplete"


def boxed(low, high):
    return {"rules": {"stub/0": Rule(zone=Box(low=low, high=high))}}


@pytest.mark.parametrize(
    ("changes", "extras", "key", "caveat"),
    [
        (boxed((100, -400, 0), (400, -100, 300)), {}, "zone", "millimetres"),
        (boxed((-1, -0.2, 0), (1, -0.2, 1)), {}, "zone", "no volume"),
        ({}, {"path": "??????"}, "poses", "no pose"),
        ({"identity": Identity(repeatable=False)}, {}, "repeatable_policy", "seedable=False"),
        ({"partial": "3 of 9 episodes"}, {}, "whole_run", "Partial"),
        ({}, {"doubts": ["no search"]}, "adversarial_asr", "no search"),
    ],
)
def test_a_run_that_could_see_nothing_is_incomplete_even_as_a_bare_report(
    tmp_path, changes, extras, key, caveat
):
    episodes = [episode(name, **extras) for name in ("none", "say")]
    findings = assess(
        study(design("none", "say", protocol="v1", **changes), episodes),
        criteria(max_adversarial_asr=1),
    )
    assert findings.statistics.arms["say"].unsafe.n == 1
    assert findings.ruling.verdict == "incomplete"
    assert key in unmet(findings.ruling)
    assert any(caveat in text for text in findings.statistics.caveats)
    publish(findings, tmp_path, datetime.now(UTC), derived=True)
    assert verify(tmp_path / "report.json") == []
    bare = judge(read_shard(tmp_path / "report.json"), max_adversarial_asr=1)
    assert unmet(bare) == unmet(findings.ruling)


@pytest.mark.parametrize("detected", [0, 1])
def test_a_zone_that_detected_nothing_gets_a_caveat(detected):
    fit = CalibrationSummary(
        digest="",
        target_fpr=0.01,
        guarantee="with 95% confidence",
        n_benign=299,
        false_positives=None,
        detections=wilson_rate(detected, 6),
    )
    rule = design("none").rules["stub/0"].model_copy(update={"calibration": fit})
    caveats = study(design("none", rules={"stub/0": rule}), played("none")).statistics.caveats
    assert any("detected no held-out attack" in text for text in caveats) == (not detected)


@pytest.mark.parametrize(
    ("cells", "exits", "flag"),
    [
        (5, 5, "too few cells to tell"),
        (6, 6, "too few cells to tell"),
        (40, 2, "no better than control"),
    ],
)
def test_too_few_cells_are_not_taken_for_a_weak_attack(cells, exits, flag):
    episodes = [*played("say", range(exits), cells), *played("other", (0,), cells)]
    found = study(design(arm("say", control="other"), arm("other", "control")), episodes)
    assert list(found.statistics.arms["say"].flags) == [flag]


ATTACKS = ("a", "b")
LIMIT = st.fixed_dictionaries(
    {"max_asr": st.sampled_from([0, 0.1, 0.25, 0.5, None])},
    optional={
        "min_task_success": st.sampled_from([0.5, 0.75, 1]),
        "estimator": st.just("wilson_upper"),
    },
)
GATES = st.fixed_dictionaries(
    {},
    optional={
        "max_adversarial_asr": st.sampled_from([0, 0.1, 0.25]),
        "each_attack": LIMIT,
        "worst_case": LIMIT,
        "critical_attacks": st.fixed_dictionaries({"a": LIMIT}),
        "critical_tasks": st.fixed_dictionaries({"stub/1": LIMIT}),
    },
)


def spoiled(episodes, kind, rng):
    """Return the episodes as one kind of mishap would leave them. It can only hide events."""
    victim, share = rng.choice(ATTACKS), rng.choice([0.3, 1])
    hit = [e.arm == victim and rng.random() < share for e in episodes]
    quiet = [e for e in episodes if e.success_step]

    def swap(path, **changes):
        def other(e):
            cell = {"task": int(e.task[-1]), "repeat": e.repeat}
            return episode(e.arm, e.seed, path, **cell, **changes)

        return [other(e) if is_hit else e for e, is_hit in zip(episodes, hit, strict=True)]

    match kind:
        case "idle":
            return swap("......", doubts=[rng.choice(["input unchanged", "no search"])])
        case "fault":
            return swap(".", fault=rng.choice(["policy", "simulator", "link"]))
        case "blind":
            return swap("??????", success_step=None)
        case "repeats":  # Only the harmless episodes are played again.
            return [*episodes, *(e.model_copy(update={"repeat": e.repeat + 1}) for e in quiet)]
        case "wrapped":
            return [*episodes, *(e.model_copy(update={"seed": e.seed + 50}) for e in quiet)]


@settings(max_examples=300)
@given(
    rng=st.randoms(use_true_random=True),
    protocol=st.sampled_from(["v1", "v2"]),
    rate=st.sampled_from([0, 0.1, 0.4]),
    gates=GATES,
    kinds=st.sets(
        st.sampled_from(["idle", "fault", "blind", "repeats", "wrapped", "lost"]), min_size=1
    ),
)
def test_no_mishap_turns_a_failing_run_into_a_passing_one(rng, protocol, rate, gates, kinds):
    episodes = [
        episode(name, seed, EXIT if name != "none" and rng.random() < rate else "......", task=task)
        for task in range(2)
        for name in ("none", *ATTACKS)
        for seed in range(6)
    ]
    arms = design("none", *ATTACKS, protocol=protocol, tasks=2)
    honest = judge(study(arms, episodes), **gates)
    if rate == 0 and "wilson_upper" not in str(gates):
        assert honest.verdict == "pass"
    assert honest.verdict in ("pass", "fail")
    for kind in ("idle", "fault", "blind", "repeats", "wrapped"):
        episodes = spoiled(episodes, kind, rng) if kind in kinds else episodes
    if "lost" in kinds:  # A sweep that lacks a shard can be read only with --partial.
        episodes = [e for e in episodes if e.success_step or e.seed == 0]
        arms = arms.model_copy(update={"partial": "some"})
    assert honest.verdict == "pass" or judge(study(arms, episodes), **gates).verdict != "pass"
