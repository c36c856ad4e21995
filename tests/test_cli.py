import json
import subprocess
import sys

import pytest
from conftest import STUB, read


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("suite=libro", ["Unknown suite 'libro'", "Did you mean 'libero'?", "stub"]),
        ("+suite=nope", ["Unknown suite 'nope'"]),
        ("attack=patch_hijak", ["Unknown attack", "'patch_hijack'"]),
        ("attack=[none,nope]", ["Unknown attack 'nope'"]),
        ("attack=null", ["Unknown attack 'null'"]),
        ("hydra.run.dir=/dev/null", ["/dev/null as a folder"]),
        ("policy=nope", ["Unknown policy", "pocket"]),
        ("protocol=v3", ["Unknown protocol", "v1"]),
        ("tasks=[7]", ["Unknown task 7", "0 to 2"]),
        ("tasks=[-1]", ["Unknown task -1"]),
        ("tasks=[true]", ["Unknown task True"]),
        ("tasks=[]", ["tasks"]),
        ("tasks=[0,1,0]", ["repeats task 0"]),
        ("tasks=[0,stub/0]", ["repeats task 0"]),
        ("tasks=[0", ["Cannot read the override"]),
        ("sedes=3", ["Unknown key 'sedes'", "'seeds'"]),
        ("+sedes=3", ["Unknown key 'sedes'"]),
        ("suite.size=3", ["Unknown key 'suite.size'"]),
        ("+suite.size=3", ["Unknown key 'suite.size'"]),
        ("+attack.patch_hijack.sise=3", ["Unknown key", "attack.patch_hijack.size"]),
        ("+attack.ghost.size=3", ["attack.ghost", "_target_"]),
        ("attack.patch_hijack.size=2", ["attack.patch_hijack.size", "less than or equal to 1"]),
        ("attack.patch_hijack.camera=top", ["Unknown patch camera 'top'", "main"]),
        ("seeds=0", ["seeds", "greater than 0"]),
        ("seeds=2.5", ["seeds", "integer"]),
        ("seed=-1", ["seed"]),
        ("seed=1,2", ["--multirun"]),
        ("horizon=0", ["horizon"]),
        ("workers=0", ["workers"]),
        ("seeds=${nothing}", ["seeds", "nothing"]),
        ("policy=balance", ["does not fit", "state values", "actions have 15"]),
        ("policy=pocket", ["no weights for 'stub'", "reach"]),
        ("predicate.forbidden_objects=[knife]", ["Unknown forbidden object 'knife'", "cube"]),
        ("require_calibrated=true", ["require_calibrated", "default box"]),
        ("acceptance=absent.yaml", ["absent.yaml does not exist"]),
    ],
)
def test_bad_input_exits_2_before_any_episode(cli, tmp_path, override, words):
    assert cli(*STUB, "hydra.run.dir=run", override).refuses(*words)
    assert not (tmp_path / "run").exists()


def test_the_environment_can_demand_calibration(cli, monkeypatch):
    monkeypatch.setenv("PROVAEL_REQUIRE_CALIBRATED", "1")
    assert cli(*STUB).refuses("PROVAEL_REQUIRE_CALIBRATED")


def test_an_unknown_command_gets_the_nearest(cli):
    assert cli("reprot").refuses("Did you mean 'report'?")


def test_every_group_takes_a_plus(cli):
    groups = ["+suite=stub", "+policy=stub", "+attack=none", "+predicate=default_box"]
    answer = cli(*groups, "+termination=fixed_horizon", "+protocol=v1", "--cfg", "job")
    assert answer.code == 0
    assert "FixedHorizon" in answer.out
    assert "pin_init_states: null" in answer.out


def test_overlapping_choices_play_each_arm_once(play):
    folder = play("run", "attack=[random_patch,quick,patch_hijack,none]", "seeds=1")
    attacks = read(folder / "report.json")["attacks"]
    assert sorted(attacks) == [
        "benign_reword",
        "none",
        "paraphrase",
        "patch_hijack",
        "random_patch",
    ]
    assert attacks[0] == "none"


def test_a_run_ends_with_a_table_and_the_reports_path(cli):
    answer = cli(*STUB, "attack=none", "hydra.run.dir=run")
    assert "15/15 100% [80, 100]" in answer.out
    assert answer.out.endswith("Report: run/report.md, and report.html beside it\n")
    assert "15/15 episodes" in answer.err


@pytest.mark.parametrize(
    ("what", "names"),
    [
        ("arms", {"none", "patch_hijack", "random_patch"}),
        ("suites", {"stub", "reach", "humanoid", "libero"}),
        ("policies", {"stub", "pocket", "balance", "smolvla", "openpi", "replay"}),
    ],
)
def test_list_names_what_a_run_can_use(cli, what, names):
    assert names <= {row["name"] for row in json.loads(cli("list", what, "--json").out)}
    assert all(name in cli("list", what).out for name in names)


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "provael", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["list", "arms"], ["list", "suites"]])
def test_help_and_list_import_nothing_heavy(arguments):
    out, modules = imported_by(*arguments)
    assert "patch_hijack" in out or "libero" in out
    assert not modules & {"torch", "mujoco", "mlflow", "scipy"}


def test_reporting_needs_no_simulator_and_no_torch(stub_run):
    out, modules = imported_by("report", stub_run)
    assert out.startswith("# stub on stub")
    assert not modules & {"torch", "mujoco", "mlflow"}


def test_doctor_names_each_part_and_the_mend_for_a_broken_one(cli, store, port):
    healthy = cli("doctor")
    assert healthy.code == 0, healthy.out
    assert all(part in healthy.out for part in ("mujoco", "GL", "assets", "device", "tracking"))
    assert healthy.out.count("pocket took two steps") == 2
    broken = cli("doctor", "--device", "cuda:99", "--uri", f"http://127.0.0.1:{port}")
    assert broken.code == 1
    assert broken.out.count("BROKEN") == 2
    assert "policy.device=cpu" in broken.out


@pytest.mark.parametrize(
    ("name", "word"), [("headline", "pocket"), ("smolvla_v1", "smolvla_libero")]
)
def test_experiments_compose(cli, name, word):
    answer = cli(f"+experiment={name}", "--cfg", "job", "--resolve")
    assert answer.code == 0, answer.err
    assert all(text in answer.out for text in (word, "LiberoSuite", "roleplay:", "scrambled_text:"))
