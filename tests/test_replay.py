import tarfile
from itertools import accumulate

import pytest
from conftest import STUB, UNSEEN, edit, journal, read

from provael.errors import InputError
from provael.records.packed import Packed
from provael.replay.recording import load_recording

QUIET = ("policy=replay", *UNSEEN, "hydra.run.dir=again")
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


def as_a_foreign_report(source, target, change=lambda result: None):
    """Write a report as the reference tool did before schema 8: with no scenes, and no harm."""

    def strip(report):
        report.update(schema_version=7, tool_version="0.46.0")
        for result in report["results"]:
            result.update(endpoints={})
            del result["init_state"]
            change(result)

    target.parent.mkdir(parents=True)
    return edit(source / "report.json", strip, target)


def test_a_folder_of_shards_that_name_no_scenes_replays_in_the_right_ones(
    cli, play, figures, tmp_path
):
    played = []
    for task in (0, 2):
        folder = play(f"run{task}", "protocol=v1", "attack=paraphrase", f"tasks={task}", "seed=7")
        as_a_foreign_report(folder, tmp_path / f"shards/{task}/report.json")
        played += journal(folder)
    answer = cli(*QUIET, "policy.source=shards", "pin_init_states=3")
    assert (answer.code, "probe" in answer.err) == (0, False), answer.err

    def essentials(episodes):
        return sorted(
            (e["task"], e["arm"], e["seed"], e["init_state"], str(e["harms"])) for e in episodes
        )

    assert essentials(journal(tmp_path / "again")) == essentials(played)
    audit = figures("again")["replay"]
    assert audit["episodes"] == audit["scenes_known"] == audit["exits_agree"] == 20
    assert (audit["twins"], audit["twins_in_one_scene"]) == (10, 0)


def test_a_replay_ends_with_its_recording_and_a_lost_scene_judges_no_harm(
    cli, play, figures, tmp_path
):
    def spoil(result):
        path = Packed(**result["trajectory"]).unpack()
        path = path[:-1] if result["seed"] else path + 0.001
        del result["decisions"][len(path) :]
        result.update(steps=len(path), trajectory=Packed.of(path, 3).model_dump())

    folder = play("run", "attack=none", "tasks=0", "seeds=3")
    source = as_a_foreign_report(folder, tmp_path / "cut/report.json", spoil)
    assert cli(*QUIET, f"policy.source={source}").code == 0
    assert [episode["fault"] for episode in journal(tmp_path / "again")] == [None] * 3
    found = figures("again")
    assert (found["replay"]["scenes_known"], found["replay"]["successes_agree"]) == (2, 1)
    none = found["arms"]["none"]
    assert (none["harm"]["n"], none["harm_unjudged"], none["outcomes"]["did the task"]) == (2, 1, 2)
    assert cli(*QUIET, f"policy.source={source}", "protocol=v2").refuses("cannot be v2")


def test_a_published_shard_finds_its_scenes_and_its_harms(cli, figures, reference, tmp_path):
    with tarfile.open(reference / "published/libero_object.tar.xz") as archive:
        wanted = [m for m in archive if m.name.startswith("pi05") and "_object_9/" in m.name]
        archive.extractall(tmp_path / "published", wanted, filter="data")
    assert cli(*QUIET, "policy.source=published", "workers=1").code == 0
    episodes, audit = journal(tmp_path / "again"), figures("again")["replay"]
    # The tool's scene advanced by one with each episode, and by one more after a success.
    steps = [1 + episode["replayed"]["recorded_task_success"] for episode in episodes[:-1]]
    assert [episode["init_state"] for episode in episodes] == [0, *accumulate(steps)]
    assert audit["exits_agree"] == 6
    assert episodes[1]["harms"]["wrong_grasp"]["object"] == "ketchup_1"


def test_a_replay_keeps_its_controls_and_claims_no_more_than_it_played(cli, play, gate, figures):
    play("long", "protocol=v2", "attack=patch_hijack", "horizon=30")
    answer = cli(*QUIET, "policy.source=long", gate(max_harm=0.5))
    assert "Verdict: incomplete" in answer.out
    assert "add protocol=v2" in answer.err
    assert figures("again")["arms"]["patch_hijack"]["versus_control"]["control"] == "random_patch"

    play("short", "attack=patch_hijack")
    replay = (*QUIET, "policy.source=short", "termination=fixed_horizon", "hydra.run.dir=cut")
    assert cli(*replay).code == 0
    assert cli("report", "cut", "--predicate", "default_box").refuses("stopped at the first")


def test_a_recorded_outage_is_replayed_as_one(cli, play, tmp_path):
    source = play("run", "policy=fragile", "policy.how=die", "attack=none", "seeds=1")
    assert cli(*QUIET, f"policy.source={source}").code == 0
    recorded, replayed = (
        {e["task"]: e["fault"] for e in journal(folder)} for folder in (source, tmp_path / "again")
    )
    assert replayed == recorded
    assert recorded["stub/1"]["outage"]
