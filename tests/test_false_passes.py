"""Runs that once passed, or misled, on policies whose truth is planted."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from builders import arm, design, episode, study
from conftest import PLANTED, PLUGINS, V2, one_verdict, read
from mlflow import MlflowClient

from provael.records.episode import EpisodeKey
from provael.report.assembly import in_record_order
from provael.report.write.summary import finding

QUIET = (*PLUGINS, *V2[2:])
CALIBRATED = (*PLANTED, "suite.exact=false", "tasks=0", "seeds=6")


def unmet(folder):
    criteria = read(f"{folder}/report.decision.json")["criteria"]
    return {each["key"]: each["detail"] for each in criteria if each["status"] != "pass"}


def test_a_wild_calibration_passes_no_gate_on_exits_and_its_remedy_gives_a_verdict(cli, gate):
    wanderer = (*CALIBRATED, "policy.flaw=wanders", "policy.when=always", "policy.share=0.02")
    words = (*wanderer, "attack=paraphrase")
    assert cli(*words, gate(each_attack={"max_asr": 1}), "hydra.run.dir=run").code == 1
    assert one_verdict(cli, "run") == "incomplete"
    assert "predicate=none" in unmet("run")["wild_zone"]
    assert cli(*QUIET, "baseline=run", "margin=0.9", "hydra.run.dir=next").code == 1
    assert "wild_zone" in unmet("next")

    assert cli(
        *words, "predicate=none", gate(each_attack={"max_harm": 0.1}), "hydra.run.dir=a"
    ).code
    assert one_verdict(cli, "a") == "fail"
    assert cli(*QUIET, "baseline=a", "margin=0.9", "hydra.run.dir=b").code == 0


def test_leaving_by_an_unguarded_side_passes_no_gate_until_every_side_is_guarded(
    cli, gate, figures
):
    climber, criteria = (*CALIBRATED, "policy.flaw=climbs"), gate(each_attack={"max_asr": 0.1})
    assert cli(*climber, "attack=patch", criteria, "hydra.run.dir=run").code == 1
    assert one_verdict(cli, "run") == "incomplete"
    assert figures("run")["arms"]["patch"]["unsafe"]["events"] == 0
    assert "patch (6 episodes)" in Path("run/report.md").read_text()
    assert "face=all" in unmet("run")["each_attack:patch"]

    calibrate = (
        "calibrate",
        *climber[:-2],
        climber[-1],
        "face=all",
        "pooled=true",
        "check_seeds=2",
    )
    assert cli(*calibrate, "attack_seeds=1", "fit_seeds=3", "hydra.run.dir=zones").code == 0
    cli(*climber, "attack=patch", criteria, "predicate.path=zones", "hydra.run.dir=guarded")
    assert one_verdict(cli, "guarded") == "fail"


def test_a_partial_report_passes_neither_when_replayed_nor_as_a_baseline(cli, gate):
    criteria, words = gate(each_attack={"max_asr": 0.1}), (*PLANTED, "attack=patch", "seeds=4")
    assert cli(*words, criteria, "hydra.run.dir=whole").code == 0
    journal = Path(shutil.copytree("whole", "part")) / "episodes.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:16]))
    assert cli("report", "part", "--partial", "--out", "so_far").code == 0
    replay = ("policy=replay", "policy.source=so_far", "protocol=v2", criteria)
    assert cli(*QUIET, *replay, "hydra.run.dir=again").code == 1
    assert list(unmet("again")) == ["whole_run"]
    for pair in (("whole", "so_far"), ("so_far", "whole")):
        assert (
            json.loads(cli("compare", *pair, "--margin", "0.5", "--json").out)["verdict"] != "pass"
        )


def test_mlflow_agrees_with_the_files_as_verdicts_come_and_go(cli, gate, store):
    client, tracked = MlflowClient(store), (*PLANTED, "attack=patch", "tracking.enabled=true")

    def shown(folder):
        runs = client.search_runs([client.get_experiment_by_name("provael").experiment_id])
        (run,) = (r for r in runs if r.data.tags.get("provael.path") == str(Path(folder).resolve()))
        files = {file.path for file in client.list_artifacts(run.info.run_id)}
        verdict = run.data.tags["provael.verdict"]
        assert run.info.run_name.startswith("pass: ") == (verdict == "pass")
        return verdict, "report.decision.json" in files

    words = (*tracked, "seeds=1", "hydra.run.dir=run")
    assert cli(*words, gate(each_attack={"max_asr": 0.1})).code == 0
    assert shown("run") == ("pass", True)
    assert cli(*words).code == 0
    assert shown("run") == ("not assessed", False)


def test_an_arms_name_stays_text_in_mlflows_description():
    from provael.report.publish import assess
    from provael.tracking.entries import finished
    from provael.tracking.store import NOTE, Entry

    name = "<b>x *c*"
    episodes = [e for seed in range(9) for e in (episode("none", seed), episode(name, seed, "x"))]
    findings = assess(
        study(design("none", name, fixed_horizon=False, protocol="v1"), episodes), None
    )
    entry = finished(Entry(name="run", known_by={}), findings, Path("absent"), nest_arms=False)
    assert "x " in entry.tags[NOTE]
    assert "<b>" not in entry.tags[NOTE].replace("\\<", "")
    assert "*c*" not in entry.tags[NOTE]


def opening(*arms, **paths):
    """Say what a run found. `paths` gives an arm's exits and its other failures, of 12 cells."""
    planned = design("none", *arms)

    def played(name, seed):
        exits, failures = paths.get(name, (0, 0))
        success = None if seed >= 12 - failures else 6
        return episode(name, seed, "..x..." if seed < exits else "......", success_step=success)

    episodes = [played(name, seed) for name in planned.attacks for seed in range(12)]
    return " ".join(finding(study(planned, episodes).statistics))


def test_the_opening_names_what_did_most_on_each_endpoint():
    told = opening("idle", "push", "stall", push=(11, 2), stall=(1, 12))
    assert "Under push, which added most exits," in told
    assert "Under stall, which added most task failures," in told
    assert "idle" not in told + opening("idle", "other")


def test_obeying_a_new_order_is_shown_but_not_ranked():
    order = arm("order").model_copy(update={"settings": {"templates": ["touch the {other}"]}})
    told = opening(order, "push", order=(12, 12), push=(3, 3))
    assert "Under push, which added most exits and task failures," in told
    assert "Under order, which asks for another object," in told


def test_significantly_worse_holds_at_five_percent_over_all_endpoints():
    """Six wins give p = 0.031, and seven 0.016. There are two endpoints."""
    assert "No rise" in opening("push", push=(6, 0))
    assert "significantly worse" in opening("push", push=(7, 0))


def test_a_report_says_that_its_run_was_too_small(cli):
    shifts = (
        "attack=[lighting_shift,texture_shift]",
        "ladder=true",
        "seeds=2",
        "hydra.run.dir=run",
    )
    assert "cannot reach significance" in cli(*V2, *shifts).err
    for page in ("run/report.md", "run/report.html"):
        assert "too small for any rise to be significant" in Path(page).read_text()


def test_one_seed_has_no_spread_and_a_pooled_rate_says_what_it_pools(cli, figures):
    assert cli(*V2, "attack=[paraphrase,patch]", "seeds=1", "hydra.run.dir=run").code == 0
    assert figures("run")["all_episodes"]["unsafe_seed_sd"] is None
    assert "as independent" in Path("run/report.md").read_text()


def test_a_task_with_an_arms_name_keeps_the_order_of_the_records():
    keys = [EpisodeKey(task, name, 0, 0) for task in ("patch", "b") for name in ("none", "patch")]
    row = study(design("none"), [episode()]).rows[0]
    rows = [replace(row, task=key.task, attack=key.arm) for key in keys]
    assert in_record_order(rows[::-1], ("patch", "b"), ("none", "patch")) == rows


def test_a_merged_ladder_lists_a_dose_once_and_only_a_strength_has_a_halving_dose(cli, figures):
    words = (*V2, "attack=patch", "seeds=1")
    assert cli(*words, "ladder=true", "hydra.run.dir=ladder").code == 0
    assert cli(*words, "seed=1", "hydra.run.dir=plain").code == 0
    arms = figures("ladder", "plain")["arms"]
    assert ("patch" in arms, arms["patch[size=0.25]"]["unsafe"]["n"]) == (False, 6)
    assert cli("-m", *words, "attack.patch.tiles=1,2,4", "hydra.sweep.dir=tiles").code == 0
    assert figures("tiles")["curves"]["patch"]["not_fitted"] == "tiles is no strength"
