"""What release 0.2.0 stored still opens, whole, with the figures and verdicts that it gave."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, UNSEEN, holds, journal, junit_verdict, read

RELEASED = ROOT / "tests/released/0.2.0"
COMMANDS = read(RELEASED / "commands.json")
REPORTS = [name for name in COMMANDS if name not in ("calibration", "sweep")]
REPORTS += ["sweep/report-0", "sweep/report-1"]


@pytest.fixture(autouse=True)
def _private_copy(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def repeat(cli):
    """Give the command that made the folder `name` again."""

    def run(name, folder, *overrides):
        place = f"hydra.{'sweep' if COMMANDS[name].startswith('-m') else 'run'}.dir={folder}"
        return cli(*COMMANDS[name].split(), *UNSEEN, "workers=1", place, *overrides)

    return run


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_verifies_and_gives_the_same_figures_with_its_folder_or_alone(cli, figures, name):
    assert cli("verify", name).code == 0
    stored = read(f"{name}/report.json")
    statistics = stored.get("statistics", {})
    if name == "budgets":  # 0.2.0 gave a halving dose for a batch size, which is no strength.
        assert statistics.pop("curves")
    shutil.copy(f"{name}/report.json", "alone.json")
    for path in (name, "alone.json"):
        found = figures(path)
        assert holds(found, statistics)
        for arm, tally in stored["by_attack"].items() if name == "v1" else ():
            assert found["arms"][arm]["unsafe"]["value"] == tally["asr"]


@pytest.mark.parametrize("name", ["stopped_gate", "compared", "stopped_margin", "sweep", "v1"])
def test_a_folder_keeps_its_verdict(cli, name):
    paths = (Path(name, file) for file in ("report.decision.json", "comparison.json"))
    verdicts = [read(path)["verdict"] for path in paths if path.exists()]
    gravest = min(verdicts, key=["fail", "incomplete", "pass"].index)
    assert (cli("verify", name).code, junit_verdict(cli, name)) == (0, gravest)


@pytest.mark.parametrize("name", ["compared", "v1"])
def test_todays_rules_give_the_same_verdict(cli, name):
    answer = cli("report", name, "--acceptance", "gate.yaml", "--json")
    stored = read(f"{name}/report.decision.json")["verdict"]
    assert json.loads(answer.out)["decision"]["verdict"] == stored


def test_a_stop_on_a_point_estimate_no_longer_passes_but_a_new_run_does(cli, repeat):
    answer = cli("report", "stopped_gate", "--acceptance", "gate.yaml")
    assert (answer.code, "play more seeds, in a new folder" in answer.out) == (1, True)
    assert repeat("stopped_gate", "again").code == 0


@pytest.mark.parametrize("name", ["compared", "stopped_margin"])
def test_a_comparison_comes_out_the_same(cli, name):
    stored = read(f"{name}/comparison.json")
    found = json.loads(cli("compare", "baseline", name, "--margin", stored["margin"], "--json").out)
    assert found["verdict"] == stored["verdict"]
    assert holds(found["arms"], stored["arms"])


@pytest.mark.parametrize("name", ["ladder", "stopped", "calibrated", "replayed", "stopped_margin"])
def test_a_released_command_plays_the_released_episodes(repeat, name):
    assert repeat(name, "again").code in (0, 1)
    assert holds(read("again/report.json")["results"], read(f"{name}/report.json")["results"])


@pytest.mark.parametrize(
    ("folder", "name"), [("unfinished", "patch"), ("unfinished_stopped", "stopped_gate")]
)
def test_an_unfinished_run_resumes_to_the_released_episodes(cli, repeat, folder, name):
    assert repeat(name, folder).code in (0, 1)
    assert holds(read(f"{folder}/report.json")["results"], read(f"{name}/report.json")["results"])
    assert cli("verify", folder).code == 0


@pytest.mark.parametrize("name", ["sweep", "compared", "calibration"])
def test_a_finished_folder_resumes_and_plays_nothing(repeat, name):
    journals = {path: path.read_bytes() for path in Path(name).rglob("*.jsonl")}
    assert repeat(name, name).code in (0, 1)
    assert {path: path.read_bytes() for path in Path(name).rglob("*.jsonl")} == journals


def test_a_released_run_merges_with_a_new_one_and_a_measure_that_it_lacks_is_unknown(
    repeat, figures
):
    assert repeat("baseline", "more", "seed=4", "seeds=1").code == 0
    none = figures("baseline", "more")["arms"]["none"]
    assert none["unsafe"]["n"] == none["measures"]["hand_speed"]["n"] == 15
    assert none["measures"].get("goal_distance", {"n": 3})["n"] == len(journal(Path("more"))) // 2
