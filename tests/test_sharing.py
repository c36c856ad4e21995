"""What is shared: one policy between workers, and episodes between a sweep's jobs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import STUB, edit, journal

import provael.policies.pocket
from provael.compose import configure
from provael.errors import RunError
from provael.play.episode_reuse import shared_schedule
from provael.play.jobs import jobs
from provael.play.workers import WorkerPool
from provael.runner import plan


@pytest.mark.parametrize("shared", ["true", "false"])
@pytest.mark.parametrize("defence", [[], ["defence=jpeg"]])
def test_a_truncated_instruction_is_flagged_through_any_wrapper(play, shared, defence):
    text = "attack.say.text=touch the ball and do so as gently as you can"
    overrides = ("policy=terse", "attack=say", text, "tasks=0", "seeds=2", *defence)
    episodes = journal(play("run", *overrides, f"shared_policy={shared}"))
    expected = [("none", [])] * 2 + [("say", ["instruction truncated"])] * 2
    assert [(episode["arm"], episode["doubts"]) for episode in episodes] == expected


@pytest.mark.parametrize("shared", ["true", "false"])
def test_a_checkpoint_that_changes_after_the_plan_stops_the_run(tmp_path, shared):
    from safetensors import safe_open
    from safetensors.numpy import load_file, save_file

    bundled = next(Path(provael.policies.pocket.__file__).parent.rglob("reach.safetensors"))
    path = shutil.copy(bundled, tmp_path / "weights.safetensors")
    overrides = ("suite=reach", "protocol=v1", "attack=none", "tasks=0", "seeds=1", "workers=1")
    config = configure([*overrides, f"policy.checkpoint={path}", f"shared_policy={shared}"])
    run = plan(config)
    weights = {name: np.asarray(value * 2) for name, value in load_file(bundled).items()}
    with safe_open(bundled, "numpy") as file:
        save_file(weights, path, file.metadata())
    with pytest.raises(RunError, match="has changed since the run was planned"):
        list(WorkerPool(run, config).play(jobs(run)))


@pytest.mark.parametrize("same", [True, False])
def test_jobs_share_episodes_only_if_their_suites_have_the_same_measures(cli, tmp_path, same):
    words = (*STUB, "tasks=0", "seeds=1", "attack=none")
    assert cli("-m", *words, "hydra.sweep.dir=sweep").code == 0
    sweep = tmp_path / "sweep"
    if not same:
        edit(
            sweep / "0/run.json", lambda run: run["suite"].update(measures={"force": {"unit": "N"}})
        )
    (folder := sweep / "new").mkdir()
    run = plan(configure(list(words)))
    list(shared_schedule(sweep, folder, run, jobs(run)))
    assert (folder / "episodes.jsonl").exists() == same
