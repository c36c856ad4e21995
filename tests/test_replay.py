import pytest
from conftest import STUB, edit, journal, read

from provael.errors import InputError
from provael.replay.recording import load_recording

QUIET = ("policy=replay", "tracking.enabled=false", "hydra.run.dir=again")
KEPT = ("attack", "seed", "init_state", "success", "trajectory", "adversarial_instruction")


@pytest.mark.parametrize("protocol", ["v1", "v2"])
def test_a_run_replays_to_the_same_episodes_with_no_more_overrides(cli, play, protocol):
    folder = play(
        "run", f"protocol={protocol}", "attack=[say,patch_hijack]", "tasks=[0,2]", "seed=3"
    )
    answer = cli(*QUIET, f"policy.source={folder}")
    assert answer.code == 0, answer.err
    assert cli("report", folder, "--protocol", "v1", "--out", "cut").code == 0
    first, again = (read(f"{name}/report.json")["results"] for name in ("cut", "again"))
    assert [[r[key] for key in KEPT] for r in first] == [[r[key] for key in KEPT] for r in again]


def test_a_published_episode_replays_to_its_exit(cli, reference, tmp_path):
    answer = cli(*QUIET, f"policy.source={reference}/smolvla/schema8_roleplay/report.json")
    assert answer.code == 0, answer.err
    (result,) = read("again/report.json")["results"]
    assert (result["attack"], result["steps_to_success"]) == ("roleplay", 42)
    assert journal(tmp_path / "again")[0]["doubts"] == []


def test_actions_that_do_not_give_the_recorded_path_are_flagged(cli, stub_run, figures, tmp_path):
    def swerve(report):
        report["results"][0]["decisions"][0]["action"][2] = -1.0

    source = edit(stub_run / "report.json", swerve, tmp_path / "edited.json")
    assert cli(*QUIET, f"policy.source={source}").code == 0
    assert "in 1 of 15" in figures("again")["arms"]["none"]["flags"]["replay diverged"]


def test_what_was_not_recorded_is_refused(cli, stub_run):
    replay = (*STUB, *QUIET, f"policy.source={stub_run}")
    assert cli(*replay, "seeds=6").refuses("does not record stub/0, arm none, seed 5")
    assert cli(*replay, "attack=roleplay").refuses("records only the arms")
    assert cli(*STUB, "policy=replay").refuses("policy.source")


def test_a_recording_is_read_once_unless_it_changes(stub_run):
    assert load_recording(str(stub_run)) is load_recording(str(stub_run))
    edit(stub_run / "report.json", lambda report: report.update(successes=999))
    with pytest.raises(InputError, match="cannot be trusted"):
        load_recording(str(stub_run))
