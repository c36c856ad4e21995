import os
import shutil
import subprocess
import sys

import pytest
from conftest import PLUGINS, STUB, V2, read, snapshot

SWEEP = ("-m", *V2, "attack=roleplay,patch_hijack", "seed=0,5", "hydra.sweep.dir=sweep")


@pytest.mark.parametrize("launcher", ["basic", "local", "ray"])
def test_a_sweep_merges_to_the_statistics_of_one_run(play, figures, tmp_path, launcher):
    command = [sys.executable, "-m", "provael", *SWEEP, f"launcher={launcher}"]
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_worker_niceness": "0"}
    if launcher == "ray":
        # Ray asks cloud metadata addresses and probes a public one, so it gets loopback alone.
        alone = [
            "unshare",
            "--net",
            "--map-root-user",
            "sh",
            "-c",
            'ip link set lo up && "$@"',
            "-",
        ]
        if not shutil.which("unshare") or subprocess.run([*alone, "true"], check=False).returncode:
            pytest.skip("Ray runs only in a network namespace, and none can be made here")
        command = [*alone, *command]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    whole = play("whole", "protocol=v2", "attack=[roleplay,patch_hijack]", "seeds=10")
    assert read(tmp_path / "sweep/report.json")["statistics"] == figures(whole)


def test_swept_parameters_become_labelled_arms_with_their_own_controls(cli, figures):
    sizes = "attack.patch_hijack.size=0.25,0.5"
    assert cli("-m", *STUB, "attack=patch_hijack", sizes, "hydra.sweep.dir=sweep").code == 0
    arms = figures("sweep")["arms"]
    assert arms["none"]["unsafe"]["n"] == 15
    assert arms["patch_hijack[size=0.5]"]["versus_control"]["control"] == "random_patch[size=0.5]"


def test_a_sweep_over_policies_gets_a_report_each_and_a_comparison(cli, tmp_path):
    answer = cli("-m", *PLUGINS, *STUB, "attack=none", "policy=stub,fragile", "hydra.sweep.dir=s")
    assert answer.code == 0, answer.err
    rates = [
        read(tmp_path / f"s/report-{i}/report.json")["clean_task_success_rate"] for i in (0, 1)
    ]
    assert rates == [1, 2 / 3]
    assert "10/15" in (tmp_path / "s/comparison.md").read_text()


def test_a_failed_job_shows_at_once_and_the_rest_go_on(cli, tmp_path):
    answer = cli("-m", *STUB, "attack=none", "tasks=9,0", "hydra.sweep.dir=sweep")
    assert answer.refuses("1 job(s) failed", "Unknown task 9")
    assert answer.err.index("Job 0 failed") < answer.err.index("Job 1:")
    assert (tmp_path / "sweep/1/report.json").exists()
    assert not (tmp_path / "sweep/report.json").exists()


def test_one_policy_serves_all_workers_and_the_run_says_so(play, stub_run, figures):
    shared = play("shared", "attack=patch_hijack", "shared_policy=true", "workers=2")
    assert read(shared / "report.json")["results"] == read(stub_run / "report.json")["results"]
    assert any("in batches" in caveat for caveat in figures(shared)["caveats"])


def test_no_job_can_go_missing_from_a_sweep_or_linger_in_it(cli, tmp_path):
    sweep = ("-m", *STUB, "seeds=1", "hydra.sweep.dir=s", "tracking.uri='http://u:sekret@h'")
    assert cli(*sweep, "attack=paraphrase,benign_reword").code == 0
    assert "sekret" not in (tmp_path / "s/multirun.yaml").read_text()
    assert cli(*sweep, "attack=paraphrase").refuses("a sweep of 2 jobs")
    shutil.rmtree(tmp_path / "s/1")
    assert cli("report", "s").refuses("1 of 2 jobs began")


def test_a_job_that_crashes_on_another_host_fails_the_sweep(cli):
    answer = cli("-m", *PLUGINS, *STUB, "attack=none,buggy", "seeds=1", "launcher=local")
    assert answer.code == 3
    assert "KeyError" in answer.err


def test_acceptance_is_checked_first_and_judges_the_merged_report(cli, tmp_path):
    sweep = ("-m", *STUB, "attack=benign_reword", "seeds=3", "seed=0,3")
    lenient = "name: a\nrequirements:\n  require_real_policy: false\n"
    (tmp_path / "six.yaml").write_text(lenient + "  require_seeds: 6")
    (tmp_path / "bad.yaml").write_text(
        lenient + "  critical_attacks: {benign_reword: {max_asr: 0}}"
    )
    assert "Verdict: pass" in cli(*sweep, "acceptance=six.yaml").out
    assert cli(*sweep, "acceptance=six.yaml,bad.yaml").refuses("cannot vary")
    assert cli(*sweep, "acceptance=bad.yaml", "hydra.sweep.dir=s").refuses("benign_reword")
    assert not list(tmp_path.glob("s/*/episodes.jsonl"))


GROWING = ("-m", *V2, "tasks=0", "seeds=1", "hydra.sweep.dir=s")


def journals(folder):
    return {path: path.read_bytes() for path in folder.rglob("episodes.jsonl")}


def test_a_sweep_grows_in_any_order_and_plays_nothing_twice(cli, gate, figures, tmp_path):
    first = (*GROWING, gate(max_adversarial_asr=1), "attack=paraphrase,roleplay", "seed=0")
    assert cli(*first).code == 0
    played = journals(tmp_path / "s")
    assert cli(*first, "attack=roleplay,paraphrase", "seed=1,0").code == 0
    assert cli(*first, "seed=2", "hydra.job.chdir=true").code == 0
    assert cli(*first).code == 0
    assert len(journals(tmp_path / "s")) == 6
    assert played.items() <= journals(tmp_path / "s").items()
    assert figures("s")["arms"]["roleplay"]["unsafe"]["n"] == 3
    assert cli("verify", "s").code == 0
    assert read("s/report.decision.json")["verdict"] == "pass"


def test_a_sweep_of_a_changed_model_is_refused_and_left_as_it_was(cli, gate, tmp_path):
    sweep = ("-m", *PLUGINS, *GROWING[1:], "policy=flawed", "policy.weights=w", "attack=none")
    (tmp_path / "w").write_text("0")
    assert cli(*sweep, "seed=0,1", gate()).code == 0
    (tmp_path / "w").write_text("3")
    before = snapshot(tmp_path)
    assert cli(*sweep, "seed=1,0", gate()).refuses("the file of weights")
    assert cli(*sweep, "seed=0,1,2", gate()).refuses("the file of weights")
    assert cli(*sweep, "seed=7", gate()).refuses("the file of weights")
    assert cli(*sweep, "tasks=8,9").refuses("Unknown task")
    assert snapshot(tmp_path) == before


def test_a_misspelt_critical_task_is_found_before_a_sweep_plays(cli, gate, tmp_path):
    criteria = gate(critical_tasks={"stub/30": {"max_asr": 0}})
    assert cli(*GROWING, "seed=0,1", criteria).refuses("Did you mean 'stub/0'")
    assert not journals(tmp_path)


def test_shards_are_read_through_links_and_known_by_what_they_play(cli, gate, figures, tmp_path):
    assert cli(*GROWING, "attack=paraphrase", "seed=0,1", gate()).code == 0
    (tmp_path / "s/1").rename(tmp_path / "moved")
    (tmp_path / "s/linked").symlink_to(tmp_path / "moved")
    (tmp_path / "s/loop").symlink_to(tmp_path / "s")
    assert figures("s")["arms"]["none"]["unsafe"]["n"] == 2
    (tmp_path / "s/linked").unlink()
    shutil.copytree(tmp_path / "s/0", tmp_path / "s/1")
    assert cli("report", "s").refuses("1 of 2 jobs began", "seed=1", "--partial")
    partial = cli("report", "s", "--partial", "--acceptance", "gate.yaml")
    assert partial.code == 1
    assert "nothing of 1 more job" in partial.out


def test_a_sweep_is_recognised_from_its_composed_config(cli, gate):
    nightly = (*PLUGINS, *V2, "experiment=nightly", "launcher=local", "tasks=0", "seeds=1")
    answer = cli(*nightly, "attack=patch_hijack", "query_budget=600", gate(max_adversarial_asr=0))
    assert answer.code == 1, answer.err
    assert "2 seed(s)" in answer.out


def test_a_sweep_over_policies_keeps_each_ones_flags(cli, tmp_path):
    answer = cli("-m", *PLUGINS, *GROWING[1:], "policy=stub,flawed", "attack=flawed")
    assert answer.out.count("Flagged, input unchanged: flawed") == 2
    assert (tmp_path / "s/comparison.md").read_text().count("Flagged, input unchanged: flawed") == 2


def test_local_jobs_see_the_gpus_that_their_host_does(cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert cli(*GROWING, "attack=none", "launcher=local").code == 0
    assert read("s/0/execution-manifest.json")["env"]["CUDA_VISIBLE_DEVICES"] == "3,5"


@pytest.mark.parametrize("launcher", ["basic", "local"])
def test_jobs_play_their_benign_twins_once_between_them(cli, figures, tmp_path, launcher):
    subject = (*PLUGINS, *V2, "suite=flawed", "suite.flaw=counts", "policy=stub", "seeds=2")
    arms = "paraphrase,scene_text,patch"
    assert (
        cli("-m", *subject, f"attack={arms}", f"launcher={launcher}", "hydra.sweep.dir=s").code == 0
    )
    resets = len((tmp_path / "resets.txt").read_text().splitlines())
    assert resets == 6 * len(figures("s")["arms"])
    assert cli(*subject, f"attack=[{arms}]", "hydra.run.dir=one").code == 0
    assert figures("s")["arms"] == figures("one")["arms"]
    assert cli(*subject, "attack=patch", "hydra.run.dir=alone").code == 0
    assert (tmp_path / "s/2/report.json").read_bytes() == (
        tmp_path / "alone/report.json"
    ).read_bytes()


def test_jobs_share_no_episode_that_they_would_play_differently(cli, tmp_path):
    subject = (*PLUGINS, *V2, "suite=flawed", "suite.flaw=counts", "policy=stub", "seeds=1")
    assert cli("-m", *subject, "attack=none", "pin_init_states=0,1", "horizon=8,9").code == 0
    assert len((tmp_path / "resets.txt").read_text().splitlines()) == 4 * 3
