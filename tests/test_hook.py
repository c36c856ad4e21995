"""The episode loop's hook, and the recorded actions that are played through it."""

from contextlib import closing

import numpy as np
import pytest
from conftest import STUB, UNSEEN, V2, edit, journal

from provael.compose import configure
from provael.play.episode import Player
from provael.play.hook import StepHook
from provael.play.jobs import jobs
from provael.records import files
from provael.records.journal import read_journal
from provael.records.run import RunRecord
from provael.replay.components import ReplayPolicy
from provael.runner import plan
from provael.suites.base import Observation
from provael.video.policy_inputs import recover_sights

REPLAY = ("policy=replay", *UNSEEN, "workers=1", "hydra.run.dir=again")


def test_a_hook_hears_each_query_and_can_change_the_actions_and_the_end():
    class Still(StepHook):
        def __init__(self):
            self.asked = []

        def on_query(self, step, shown, seed):
            self.asked.append(step)

        def act(self, step, action, steer):
            return 0 * action

        def after_step(self, trace):
            return len(trace.actions) == 5

    run = plan(configure([*V2, "attack=none", "tasks=0", "seeds=1"]))
    with closing(Player(run)) as player:
        episode = player.play_with(jobs(run)[0], hook := Still())
    assert hook.asked == [1, 3, 5]
    assert episode.actions.unpack().tolist() == [[0, 0, 0]] * 5


@pytest.mark.parametrize("protocol", ["v1_pinned", "v2"])
def test_a_task_on_which_an_arm_was_not_applicable_stays_so(cli, play, figures, tmp_path, protocol):
    arm = ("attack=say", "attack.say._target_=partial.SayExceptOnTaskOne")
    folder = play("run", *arm, f"protocol={protocol}", "seeds=2")
    answer = cli(*REPLAY, f"policy.source={folder}")
    assert answer.code == 0, answer.err
    again = journal(tmp_path / "again")
    skipped = {(e["task"], e["arm"]) for e in again if e["init_state"] is None}
    assert skipped == {("stub/1", "say")}
    assert not any(e["doubts"] or e["fault"] for e in again)
    assert figures("again")["replay"]["episodes"] == 10
    assert cli("video", folder, "--arm", "say", "--task", "1").refuses("no such episode")
    assert cli("video", folder, "--arm", "say", "--task", "2").code == 0


def test_a_run_with_no_zone_is_filmed(cli, play):
    folder = play("run", "protocol=v2", "attack=paraphrase", "tasks=0", "seeds=1")
    edit(folder / "run.json", lambda run: run["rules"]["stub/0"].update(zone={"kind": "none"}))
    answer = cli("video", folder)
    assert (answer.code, "warning" in answer.err) == (0, False), answer.err


def test_the_frames_are_recovered_when_the_suite_tells_more_than_the_record_declares(play):
    folder = play("run", "protocol=v2", "attack=paraphrase", "tasks=0", "seeds=1")
    edit(folder / "run.json", lambda run: run["suite"].update(harms=[], measures={}))
    episodes = list(read_journal(folder / "episodes.jsonl"))
    assert episodes[1].harms
    assert all(recover_sights(files.load(RunRecord, folder / "run.json"), folder, episodes))


def test_a_plug_in_of_the_released_playback_interface_is_cued(play):
    episodes = journal(play("run", "policy=tape", "attack=none", "tasks=0", "seeds=2"))
    assert [e["instructions"] for e in episodes] == [[[1, "take 0"]], [[1, "take 1"]]]
    assert [e["doubts"] for e in episodes] == [[], ["replay diverged"]]


def test_a_replay_policy_can_still_be_cued_by_hand(cli, tmp_path):
    assert cli(*STUB, "attack=paraphrase", "tasks=0", "seeds=1", "hydra.run.dir=run").code == 0
    episode = list(read_journal(tmp_path / "run/episodes.jsonl"))[1]
    policy, blank = ReplayPolicy("run"), Observation({}, np.zeros(0), "")
    assert policy.cue(episode.key)(blank).instruction == episode.instructions[0][1]
    for action in episode.actions.unpack():
        assert np.array_equal(policy.act([blank], [0]), [[action]])
    with pytest.raises(EOFError):
        policy.act([blank], [0])
    path, exit_step = episode.poses.unpack(), policy.recorded(episode.key).exit_step
    assert (policy.diverged(path, exit_step), policy.diverged(path + 1, exit_step)) == (False, True)
