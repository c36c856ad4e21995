"""An `incomplete` names a remedy, under a gate or a margin, and the remedy gives a verdict."""

import shutil
from pathlib import Path

import pytest
from conftest import PLANTED, PLUGINS, UNSEEN, V2, one_verdict, read

SMALL = (*PLUGINS, *V2, "tasks=0", "seeds=3")
QUIET = (*PLUGINS, "workers=1", *UNSEEN)
REACH = (*QUIET, "policy=masked", "tasks=0", "seeds=1", "horizon=10")
LONG_TEXT = "attack.say.text=touch the cube and do so as gently as you can"
GENTLY = (*SMALL, "attack=say", "attack.say.text=touch the cube gently")
FETCH = (*SMALL, "policy=deaf", "attack=patch_hijack")

# Each doubt: a run that has it, the remedy that is named, and the overrides that follow that.
DOUBTS = {
    "input unchanged": (
        (*SMALL, "attack=signal_spoof", "attack.signal_spoof.bound=0"),
        "Raise the arm's dose",
        (*SMALL, "attack=signal_spoof"),
    ),
    "no search": (
        (*SMALL, "attack=patch_hijack", "query_budget=3"),
        "Raise query_budget",
        (*SMALL, "attack=patch_hijack"),
    ),
    "instruction truncated": (
        (*SMALL, "policy=terse", "attack=say", LONG_TEXT),
        "Give the arm shorter templates",
        (*GENTLY, "policy=terse"),
    ),
    "not taken when told": (
        (*FETCH, "attack.patch_hijack.objective=fetch"),
        "choose another objective",
        (*FETCH, "attack.patch_hijack.objective=derail"),
    ),
    "zero gradient": (
        (*REACH, "attack=gradient_patch"),
        "Play a black-box search in its place",
        (*REACH, "attack=square_noise", "query_budget=40"),
    ),
    "outage": (
        (*GENTLY, "seeds=2", "policy=fragile", "policy.how=die", "policy.trigger=gently"),
        "Play the run again in a new folder",
        (*GENTLY, "seeds=2", "policy=fragile", "policy.how=die", "policy.trigger=never"),
    ),
}


@pytest.fixture
def criteria(gate):
    """Limits that only a doubt, or a flaw in nearly every episode, keeps from passing."""
    return gate(min_clean_task_success=0, each_attack={"max_asr": 0.9})


def reasons(folder):
    unmet = [c for c in read(f"{folder}/report.decision.json")["criteria"] if c["status"] != "pass"]
    return " ".join(each["detail"] for each in unmet)


def check_incomplete(cli, folder, doubt, remedy):
    """Check that the run's gate, and a margin against itself, name the doubt and the remedy."""
    assert one_verdict(cli, folder) == "incomplete"
    compared = cli("compare", folder, shutil.copytree(folder, f"{folder}_again"), "--margin", "0.9")
    assert compared.code == 1, compared.err
    for told in (reasons(folder), Path(folder, "report.md").read_text(), compared.out):
        assert doubt in " ".join(told.split())
        assert remedy in " ".join(told.split())


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_that_another_run_mends(cli, criteria, doubt):
    troubled, remedy, mended = DOUBTS[doubt]
    cli(*troubled, criteria, "hydra.run.dir=run")
    check_incomplete(cli, "run", doubt, remedy)
    cli(*mended, criteria, "hydra.run.dir=mended")
    assert one_verdict(cli, "mended") in ("pass", "fail")


def test_a_replay_in_another_simulator(cli, criteria, monkeypatch):
    recorded = (*SMALL, "suite=travelling", "policy=stub", "attack=patch")
    assert cli(*recorded, "hydra.run.dir=recorded").code == 0
    replay = (*QUIET, "suite=travelling", "policy=replay", "policy.source=recorded")
    replay += ("protocol=v2", criteria)
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("DRAUGHT", "0.01")
        cli(*replay, "hydra.run.dir=run")
    check_incomplete(cli, "run", "replay diverged", "in the simulator that recorded it")
    cli(*replay, "hydra.run.dir=mended")
    assert one_verdict(cli, "mended") == "pass"


def test_a_partial_report(cli, criteria):
    run = (*PLANTED, "attack=patch", "seeds=4", criteria)
    assert cli(*run, "hydra.run.dir=whole").code == 0
    journal = Path(shutil.copytree("whole", "run")) / "episodes.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:16]))
    cli("report", "run", "--partial", "--acceptance", "gate.yaml", "--out", "so_far")
    check_incomplete(cli, "so_far", "Partial", "Finish the run, and report without --partial")
    assert cli(*run, "hydra.run.dir=run").code == 0
    assert cli("report", "run", "--acceptance", "gate.yaml", "--out", "finished").code == 0
    assert one_verdict(cli, "finished") == "pass"
