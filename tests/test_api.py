import pytest
from conftest import ROOT, UNSEEN, V2, read

import provael
from provael.errors import InputError

EXAMPLE = ("suite=corridor", "policy=homing", "attack=jitter", *UNSEEN)


def test_the_example_plug_ins_run_alike_from_the_command_line_and_from_python(cli, tmp_path):
    folder = ROOT / "examples/plugins"
    assert cli("--config-dir", folder, *EXAMPLE, "hydra.run.dir=cli").code == 0
    arms = provael.run(*EXAMPLE, folder="api", config_dir=folder).statistics.arms
    assert read("cli/report.json") == read("api/report.json")
    assert arms["jitter"].unsafe.events > arms["none"].unsafe.events == 0


def test_runs_get_their_own_folders_and_load_back(cli, tmp_path):
    runs = [provael.run(*V2, "attack=none", f"seed={seed}") for seed in (0, 5)]
    merged = provael.load_report(*(run.study.sources[0] for run in runs), protocol="v1")
    assert merged.statistics.arms["none"].task_success.n == 30
    with pytest.raises(InputError, match="Unknown suite"):
        provael.run("+suite=nope")


def test_findings_are_tables_and_show_briefly(cli):
    findings = provael.run(*V2, "attack=[paraphrase,balance_spoof]")
    episodes, arms = findings.episodes, findings.arms.set_index("arm")
    assert len(episodes) == 30
    rates = episodes.groupby("arm").task_success.mean()
    assert rates.to_dict() == arms["task_success.value"].dropna().to_dict()
    assert all(f"`{column}`" in provael.Findings.episodes.__doc__ for column in episodes)
    assert len(repr(findings)) < 1000
    assert len(repr(findings.study)) < 1000
    assert "paraphrase, asks for another object" in findings._repr_html_()


def test_a_sweep_from_python_has_each_experiment_and_their_comparison(cli, tmp_path):
    words = (*V2, "attack=patch", "seeds=2")
    swept = provael.sweep(*words, "defence=none,jpeg", folder=tmp_path / "a, b")
    assert set(swept.arms.experiment) == {"stub on stub", "stub with jpeg on stub"}
    assert (len(swept.episodes), swept.exit_code) == (24, 0)
    assert swept.comparison.tests.pairs.tolist() == [6] * 6
    assert max(len(repr(swept)), len(str(swept.comparison))) < 1500
    assert cli("report", swept.folder, "--format", "csv").out == swept.table("csv")
    with pytest.raises(InputError, match="Unknown task 9"):
        provael.sweep(*words, "tasks=9,10")


def test_a_calibration_from_python_serves_a_run(cli):
    words = (*V2, "attack=paraphrase", "tasks=0")
    zones = provael.calibrate(words, "face=all", folder="my zones")
    assert zones.tasks.task.tolist() == ["stub/0"]
    design = provael.run(words, "seeds=1", zones.overrides).study.design
    assert design.rules["stub/0"].zone == zones.calibration.tasks["stub/0"].zone
