import pytest
from conftest import ROOT, V2, read

import provael
from provael.errors import InputError

EXAMPLE = ("suite=corridor", "policy=homing", "attack=jitter", "tracking.enabled=false")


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
