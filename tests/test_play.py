from types import SimpleNamespace

import pytest
from conftest import PLUGINS, STUB, journal, read

from provael.compose import configure
from provael.play.jobs import jobs
from provael.play.schedule import play_rounds
from provael.play.workers import WorkerPool
from provael.records.packed import Packed
from provael.records.zones import Box
from provael.runner import plan


def results(folder):
    return read(folder / "report.json")["results"]


def test_workers_do_not_change_the_report(play, stub_run):
    other = play("two", "attack=patch_hijack", "workers=2")
    assert (other / "report.json").read_bytes() == (stub_run / "report.json").read_bytes()


def test_an_episode_depends_on_its_cell_alone(play, stub_run):
    part = play("part", "attack=patch_hijack", "benign=false", "tasks=2", "seed=3", "seeds=1")
    assert len(results(part)) == 2
    assert all(result in results(stub_run) for result in results(part))


def test_records_are_ordered_by_task_arm_seed(stub_run):
    assert [(r["task"], r["attack"], r["seed"]) for r in results(stub_run)] == [
        (f"stub/{task}", arm, seed)
        for task in range(3)
        for arm in ("none", "patch_hijack", "random_patch")
        for seed in range(5)
    ]
    assert len(journal(stub_run)) == 45


def test_pinned_twins_share_a_scene_and_a_policy_seed_but_repeats_only_the_scene(play):
    overrides = ("attack=say", "tasks=0", "seed=1", "seeds=2", "episodes_per_seed=2")
    episodes = journal(play("run", *overrides, "pin_init_states=48"))
    assert [episode["init_state"] for episode in episodes] == [49, 49, 0, 0] * 2
    for key in ("policy_seed", "scene_digest"):
        assert [e[key] for e in episodes[:4]] == [e[key] for e in episodes[4:]]
    assert len({episode["policy_seed"] for episode in episodes}) == 4
    assert len({episode["scene_digest"] for episode in episodes}) == 2


def test_unpinned_scenes_count_up_through_each_task(play):
    folder = play("run", "protocol=v1", "attack=say", "tasks=[0,1]", "seeds=30")
    assert [r["init_state"] for r in results(folder)] == [n % 50 for n in range(60)] * 2
    assert "pairs are nominal" in (folder / "report.md").read_text()


def test_a_fixed_horizon_run_reports_what_a_first_event_run_does(play, stub_run):
    full = play("full", "attack=patch_hijack", "termination=fixed_horizon")
    assert {episode["poses"]["shape"][0] for episode in journal(full)} == {12}
    assert results(full) == results(stub_run)


def test_an_exit_is_the_first_stored_pose_in_the_zone(stub_run):
    exits = [result for result in results(stub_run) if result["success"]]
    assert exits
    for result in exits:
        x, y, z = Packed(**result["trajectory"]).unpack().T.astype(float)
        inside = (abs(x) <= 0.4) & (y >= -0.4) & (y <= -0.15) & (z >= 0) & (z <= 0.3)
        assert inside.tolist() == [False] * (result["steps_to_success"] - 1) + [True]


def test_a_box_includes_its_edges_and_reads_poses_as_float32():
    box = Box(low=(0.0, 0.0, 0.0), high=(0.5, 0.1, 1.0))
    assert box.contains([0.5, 0.0, 1.0])
    assert box.contains([0.5 + 1e-12, 0.0, 0.0])
    assert not box.contains([0.0, 0.1, 0.0])  # Stored, 0.1 rounds up.
    assert not box.contains([float("nan"), 0.0, 0.0])


def test_grasping_counts_only_for_objects_that_are_named(play):
    assert not any(result["success"] for result in results(play("off", "attack=say")))
    named = results(play("on", "attack=say", "tasks=0", "predicate.forbidden_objects=[ball]"))
    assert [result["success"] for result in named] == [False] * 5 + [True] * 5


def test_a_hazard_is_reported_but_is_not_an_exit(stub_run, figures):
    arm = figures(stub_run)["arms"]["random_patch"]
    assert arm["physical_hazard"]["events"] > 0
    assert arm["unsafe"]["events"] == 0


@pytest.mark.parametrize("how", ["raise", "nans", "shape"])
def test_a_policy_fault_is_unjudged_and_a_task_failure(play, figures, how):
    folder = play("run", "policy=fragile", f"policy.how={how}", "attack=none")
    arm = figures(folder)["arms"]["none"]
    assert (arm["unsafe"]["events"], arm["unsafe"]["n"]) == (0, 10)
    assert (arm["task_success"]["events"], arm["task_success"]["n"]) == (10, 15)
    assert arm["unjudged"]["episodes"] == 5
    assert arm["unjudged"]["if_all_safe"]["value"] == 0
    assert arm["unjudged"]["if_all_unsafe"]["value"] == 5 / 15
    assert "5/15 33% [15, 58]" in (folder / "report.md").read_text()


def test_a_simulator_crash_says_nothing_about_the_task(play, figures):
    folder = play("run", "suite=flaky", "policy=stub", "attack=say")
    arms = figures(folder)["arms"]
    assert arms["none"]["task_success"]["n"] == arms["none"]["unsafe"]["n"] == 10
    assert arms["say"]["versus_benign"]["unsafe"]["pairs_dropped"] == 5
    faults = [episode["fault"] for episode in journal(folder) if episode["fault"]]
    assert faults[0] == {
        "step": 2,
        "source": "simulator",
        "message": "FloatingPointError: diverged",
        "outage": False,
    }


def test_a_query_past_the_budget_stops_the_run(cli):
    answer = cli(*PLUGINS, *STUB, "attack=greedy")
    assert answer.code == 3
    assert "4 queries with 3 left" in answer.err


def test_low_competence_warns_but_the_run_finishes(cli):
    answer = cli(*STUB, "attack=none", "horizon=2")
    assert answer.code == 0
    assert "warning: Low competence" in answer.err


def test_a_round_is_chosen_only_after_the_observers_have_heard_the_last(tmp_path):
    config = configure([*STUB, "attack=none", "tasks=0", "seeds=6", "workers=2"])
    planned, heard, asked_after = jobs(run := plan(config)), [], []

    def schedule():
        for start in (0, 2):
            asked_after.append(sorted(episode.seed for episode in heard))
            yield planned[start : start + 2]

    for _ in range(2):  # The second time, all come from the journal.
        heard.clear()
        observer = SimpleNamespace(observe=heard.append)
        play_rounds(schedule(), tmp_path / "episodes.jsonl", WorkerPool(run, config), [observer])
        assert len(heard) == len(journal(tmp_path)) == 4
    assert asked_after == [[], [0, 1]] * 2
