import shutil

import pytest
from conftest import STUB, edit, read

PATCH = "attack=patch_hijack"


def test_a_sweep_merges_to_the_bytes_of_one_run(cli, stub_run, tmp_path):
    sweep = ("-m", *STUB, PATCH, "seed=2,0", "seeds=3", "tasks=[2],[0,1]", "hydra.sweep.dir=sweep")
    assert cli(*sweep).code == 0
    for _ in range(2):  # The second time, the first merge lies inside the sweep.
        assert cli("report", "sweep", "--out", "sweep/merged").code == 0
        merged = (tmp_path / "sweep/merged/report.json").read_bytes()
        assert merged == (stub_run / "report.json").read_bytes()
    assert cli("verify", "sweep").out.count("OK") == 5
    assert cli("verify", "sweep/merged").code == 0


def test_shards_by_arm_count_the_benign_arm_once_and_share_one_correction(play, figures, stub_run):
    alone = figures(stub_run)["arms"]["patch_hijack"]["versus_benign"]["task_failure"]
    arms = figures(stub_run, play("say", "attack=say"))["arms"]
    assert arms["none"]["unsafe"]["n"] == 15
    merged = arms["patch_hijack"]["versus_benign"]["task_failure"]
    assert merged["holm_p"] == pytest.approx(alone["holm_p"] * 3 / 2)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("horizon=9", "horizon"),
        ("termination=fixed_horizon", "termination"),
        ("pin_init_states=3", "pinning"),
        ("protocol=v1", "pinning"),
        ("predicate.forbidden_objects=[cone]", "predicate"),
        ("attack.patch_hijack.size=0.5", "parameters of arm patch_hijack"),
        ("query_budget=9", "query_budget"),
        ("policy=fragile", "policy digest"),
    ],
)
def test_shards_of_different_experiments_are_refused(cli, play, stub_run, override, cause):
    other = play("other", PATCH, "seed=5", "seeds=1", override)
    assert cli("report", stub_run, other).refuses("Cannot merge", cause)


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("suite", {"image_size": 32}, "image size"),
        ("suite", {"name": "reach"}, "suite"),
        ("policy", {"name": "other"}, "policy"),
        ("policy", {"n_action_steps": 1}, "chunk length"),
        ("policy", {"weights_digest": "00"}, "policy digest"),
    ],
)
def test_shards_with_other_components_are_refused(cli, stub_run, tmp_path, part, change, cause):
    other = shutil.copytree(stub_run, tmp_path / "other", ignore=shutil.ignore_patterns("report*"))
    edit(other / "run.json", lambda run: run[part].update(change))
    assert cli("report", stub_run, other).refuses(f"differ in {cause}")


def test_duplicates_that_disagree_are_refused(cli, stub_run, tmp_path):
    other = shutil.copytree(stub_run, tmp_path / "other", ignore=shutil.ignore_patterns("report*"))
    path = other / "episodes.jsonl"
    path.write_text(path.read_text().replace('"hazard_step":null', '"hazard_step":1', 1))
    assert cli("report", stub_run, other).refuses("duplicates disagree", "physical_hazard")


def test_unpinned_shards_merge_by_task_but_do_not_pair(cli, play, figures):
    first = play("first", "protocol=v1", "attack=say", "tasks=0")
    by_task = play("by_task", "protocol=v1", "attack=say", "tasks=1")
    by_arm = play("by_arm", "protocol=v1", "attack=random_patch", "tasks=0")
    assert figures(first, by_task)["arms"]["say"]["unsafe"]["n"] == 10
    assert cli("report", first, by_arm).refuses("unpinned", "cannot be paired")


def test_bare_reports_merge_only_when_they_are_the_reference_tools(cli, play, figures, tmp_path):
    shards = [play(f"seed{seed}", "attack=say", f"seed={seed}") for seed in (0, 3)]
    ours = [shutil.copy(shard / "report.json", f"{shard}.json") for shard in shards]
    assert cli("report", *ours).refuses("Name the run folders")

    def disown(report):
        report["tool_version"] = "0.46.0"

    theirs = [edit(s / "report.json", disown, tmp_path / f"{s.name}-theirs.json") for s in shards]
    assert figures(*theirs)["arms"]["say"]["unsafe"]["n"] == 3 * 8
    assert cli("report", shards[0], theirs[1]).refuses("the tool that made them")
    assert cli("report", *theirs, "--out", "merged").code == 0
    assert read(tmp_path / "merged/report.json")["seeds"] == 8


def test_a_bare_report_pairs_arms_with_the_controls_that_its_folder_does(cli, figures):
    grid = ("attack=all", "seeds=1", "tasks=0", "attack.patch_hijack.size=0.25,0.5")
    assert cli("-m", *STUB, *grid, "hydra.sweep.dir=s").code == 0
    whole, bare = (figures(path)["arms"] for path in ("s", "s/report.json"))
    assert all(bare[name]["versus_control"] == arm["versus_control"] for name, arm in whole.items())


def test_a_plan_that_contradicts_its_report_is_caught(cli, stub_run):
    edit(stub_run / "run.json", lambda run: run["policy"].update(fixture=False))
    assert cli("report", stub_run).refuses("evidence_state")
