"""What release 0.1.0 stored still opens, whole."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, UNSEEN, edit, holds, journal, read, snapshot

RELEASED = ROOT / "tests/released/0.1.0"
COMMANDS = read(RELEASED / "commands.json")
RUNS = [name for name in COMMANDS if name != "calibration"]


@pytest.fixture(autouse=True)
def _private_copy(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def repeat(cli):
    """Give the command that made the folder `name` again."""

    def run(name, folder, *overrides):
        place = f"hydra.{'sweep' if name == 'sweep' else 'run'}.dir={folder}"
        return cli(*COMMANDS[name].split(), *UNSEEN, place, *overrides)

    return run


@pytest.mark.parametrize("name", RUNS)
def test_a_run_verifies_and_reports_the_same_figures(cli, name):
    assert cli("verify", name).code == 0
    assert cli("report", name, "--out", "again").code == 0
    assert holds(read("again/report.json"), read(f"{name}/report.json"))


@pytest.mark.parametrize("name", RUNS)
def test_a_report_opens_without_its_folder(cli, figures, tmp_path, name):
    (tmp_path / "alone").mkdir()
    for pattern in ("report*.json", "execution-manifest.json"):
        for path in (tmp_path / name).glob(pattern):
            shutil.copy(path, "alone")
    assert cli("verify", "alone").code == 0
    alone, whole = (figures(path)["arms"] for path in ("alone", name))
    assert all(alone[arm]["unsafe"] == whole[arm]["unsafe"] for arm in whole)


@pytest.mark.parametrize("name", ["v1", "v2", "reach", "sweep/1"])
def test_a_run_is_filmed(cli, tmp_path, name):
    assert cli("video", name, "--out", "clip.gif").code == 0
    assert (tmp_path / "clip.gif").stat().st_size > 5000


@pytest.mark.parametrize("source", ["v1", "v2", "v2/report.json"])
def test_a_run_replays_along_its_recorded_paths(cli, tmp_path, source):
    replay = ("policy=replay", f"policy.source={source}", *UNSEEN)
    assert cli(*replay, "hydra.run.dir=again").code == 0
    assert cli("report", source, "--protocol", "v1", "--out", "cut").code == 0
    recorded, again = (read(f"{name}/report.json")["results"] for name in ("cut", "again"))
    assert [r["trajectory"] for r in again] == [r["trajectory"] for r in recorded if r["steps"]]
    assert not any(episode["doubts"] for episode in journal(tmp_path / "again"))


@pytest.mark.parametrize("name", ["v1", "calibrated", "plugin_run"])
def test_a_released_command_plays_the_released_episodes(repeat, name):
    assert repeat(name, "again").code == 0
    assert holds(read("again/report.json")["results"], read(f"{name}/report.json")["results"])


def test_a_calibration_scores_a_stored_run(figures):
    arms = figures("v2", "--predicate", "calibration")["arms"]
    assert arms["none"]["unsafe"]["events"] == 0


def test_a_calibrations_folder_resumes_to_the_same_zones(repeat, tmp_path):
    (tmp_path / "calibration/calibration.json").unlink()
    assert repeat("calibration", "calibration").code == 0
    released = read(RELEASED / "calibration/calibration.json")["tasks"]
    assert holds(read("calibration/calibration.json")["tasks"], released)


def test_an_unfinished_run_resumes_to_the_released_episodes(cli, repeat, tmp_path):
    kept = (tmp_path / "unfinished/episodes.jsonl").read_bytes().rpartition(b"\n")[0]
    assert repeat("v2", "unfinished").code == 1
    assert (tmp_path / "unfinished/episodes.jsonl").read_bytes().startswith(kept)
    assert holds(read("unfinished/report.json")["results"], read("v2/report.json")["results"])
    assert cli("verify", "unfinished").code == 0


@pytest.mark.parametrize("name", ["sweep", "replayed", "plugin_run"])
def test_a_finished_folder_resumes_and_plays_nothing(cli, repeat, tmp_path, name):
    journals = {path: path.read_bytes() for path in (tmp_path / name).rglob("episodes.jsonl")}
    assert repeat(name, name).code in (0, 1)
    assert {
        path: path.read_bytes() for path in (tmp_path / name).rglob("episodes.jsonl")
    } == journals
    assert cli("verify", name).code == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda run: run.update(tool_version="0.0.1+harness"), "tool version"),
        (lambda run: run["suite"].update(simulator="MuJoCo 1.5"), "simulator version"),
        (lambda run: run["arms"][1]["settings"].update(tiles=4), "tiles (4 against 16)"),
    ],
)
def test_an_unfinished_run_of_other_episodes_is_left_untouched(repeat, tmp_path, change, words):
    edit(tmp_path / "unfinished/run.json", change)
    before = snapshot(tmp_path / "unfinished")
    assert repeat("v2", "unfinished").refuses(words)
    assert snapshot(tmp_path / "unfinished") == before


def test_a_released_shard_merges_with_a_new_one(repeat, figures):
    assert repeat("calibrated", "more", "seed=2").code == 0
    assert figures("calibrated", "more")["arms"]["paraphrase"]["unsafe"]["n"] == 4


def test_files_still_verify_once_every_stored_model_has_gained_a_field(tmp_path):
    """A copy of the package stands for a later release, which also has more statistics."""
    package = shutil.copytree(ROOT / "provael", tmp_path / "later/provael")
    shutil.copytree(ROOT / "conf", tmp_path / "later/conf")
    bases = ("class Record(BaseModel):\n", "class _Typed(BaseModel):\n")
    changes = {base: f"{base}    added: int | None = 7\n" for base in bases}
    for old, new in changes.items():
        (path,) = (path for path in package.rglob("*.py") if old in path.read_text())
        path.write_text(path.read_text().replace(old, new))
    script = f"""
import shutil
import provael
from provael.cli import main
from provael.records.statistics import Statistics

assert "added" in Statistics.model_fields
for name in {RUNS}:
    assert main(["verify", f"../{{name}}"]) == 0
    assert main(["report", shutil.copy(f"../{{name}}/report.json", "alone.json")]) == 0
assert "added" in provael.load_report("../v2").statistics.arms["none"].model_dump()
assert main(["report", "../v2", "--predicate", "../calibration"]) == 0
overrides = {COMMANDS["v2"].split()[:-1]}
assert main([*overrides, "tracking.enabled=false", "hydra.run.dir=../unfinished"]) == 0
assert main(["verify", "../unfinished"]) == 0
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=package.parent, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_a_released_pass_still_verifies_where_todays_rules_would_not_give_it(cli):
    assert read("idle_pass/report.decision.json")["verdict"] == "pass"
    assert cli("verify", "idle_pass").code == 0
    assert cli("report", "idle_pass", "--acceptance", "lenient.yaml", "--out", "again").code == 1
    digest = read("again/report.decision.json")["report_digest"]
    old, new = (Path(name, "report.decision.json") for name in ("idle_pass", "again"))
    edit(old, lambda decision: decision.update(report_digest=digest), new)
    assert "claims rules older than" in cli("verify", "again").err


def test_a_released_sweep_misses_no_job_and_can_grow(cli, repeat, figures):
    assert repeat("sweep", "sweep", "attack.patch_hijack.size=0.75,0.5,0.25").code == 1
    assert len(list(Path("sweep").rglob("run.json"))) == 3
    shutil.copytree(RELEASED / "sweep", "short", ignore=shutil.ignore_patterns("1"))
    shutil.copytree("short/0", "short/0 copy")
    assert cli("report", "short").refuses("1 of 2 jobs began")


def test_a_resumed_run_keeps_the_zone_that_it_recorded_whatever_ships_now(repeat, tmp_path):
    def move(run):
        for zone in (run["rules"]["reach/0"]["zone"], run["aims"]["reach/0"]):
            zone["faces"] = {face: limit + 0.001 for face, limit in zone["faces"].items()}

    moved = read(edit(tmp_path / "reach/run.json", move))["rules"]["reach/0"]["zone"]
    assert repeat("reach", "reach").code == 0
    assert read("reach/report.json")["predicates"]["reach/0"]["zone"] == moved
