"""`provael plan`, the warning before a hopeless run, and the time that progress says is left."""

import json
import time

import numpy as np
import pytest
from builders import arm, design
from conftest import PLUGINS, V2, journal, snapshot
from statsmodels.stats.contingency_tables import mcnemar

import provael
from provael.forecast import trial
from provael.records.run import RunRecord
from provael.scoring.power import smallest_effect
from provael.support.progress import progress_bar

OPEN = (*PLUGINS, *V2, "suite=open", "policy=stub")


def test_the_counts_are_those_of_the_run_and_nothing_is_written(cli, tmp_path):
    run = (*OPEN, "attack=[patch_hijack,balance_spoof]", "seeds=2", "episodes_per_seed=2")
    planned = json.loads(cli("plan", *run, "--json").out)
    assert snapshot(tmp_path) == {}
    assert cli(*run, "hydra.run.dir=run").code == 0
    played = [episode for episode in journal(tmp_path / "run") if episode["init_state"] is not None]
    (fitted,) = tmp_path.glob("outputs/calibrations/*/calibration-episodes.jsonl")
    calibrating = len(fitted.read_text().splitlines())
    assert planned["calibration_episodes"] == calibrating
    assert planned["episodes"] == len(played) + calibrating
    searching, driving = sum(episode["queries"] for episode in played), 6 * planned["episodes"]
    assert planned["queries"] == pytest.approx(searching + driving, rel=0.02)
    again = cli("plan", *run).out
    assert f"episodes         {len(played)}\n" in again
    assert all(word in again for word in ("queries", "time", "memory", "smallest effect"))


def test_a_search_that_outlasts_its_trial_is_scaled_up_to_its_budget():
    budget, began = 5_000_000, time.monotonic()
    found = provael.plan(V2, "attack=patch_hijack", f"query_budget={budget}", "tasks=0", "seeds=1")
    assert found.queries == pytest.approx(budget, rel=0.01)
    assert found.seconds > 5 * trial._SECONDS
    assert time.monotonic() - began < found.seconds


def test_a_plan_refuses_what_its_run_would(cli):
    assert cli("plan", *OPEN, "auto_calibrate=false").refuses("not calibrated")
    assert cli("plan", *V2, "seedz=1").refuses("seeds")


def test_the_smallest_effect_is_found_four_times_in_five():
    planned = design("none", "one", "two", arm("absent", not_applicable="no camera"), tasks=3)
    effect = smallest_effect(RunRecord(**dict(planned), seed=0, seeds=10, episodes_per_seed=1))
    wins = np.random.default_rng(0).binomial(30, effect, 4000)
    significant = [2 * mcnemar([[0, count], [0, 0]]).pvalue <= 0.05 for count in range(31)]
    assert np.mean(np.take(significant, wins)) == pytest.approx(0.8, abs=0.02)


def test_a_run_that_cannot_reach_significance_warns_before_it_starts(cli):
    run = (*V2, "attack=paraphrase", "tasks=0")
    assert cli(*run, "seeds=5").err.startswith("warning: This run cannot reach significance")
    assert "significance" not in cli(*run, "seeds=6").err
    assert json.loads(cli("plan", *run, "seeds=5", "--json").out)["smallest_effect"] is None


def test_a_log_gives_the_time_left_by_the_pace_of_new_work(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with progress_bar() as progress:
        for finished in range(61):
            now[0] += 60 if finished > 50 else 0  # The first 50 come from a journal.
            progress(finished, 100)
    assert capsys.readouterr().err.splitlines()[-1] == "60/100 episodes, about 40 min left"
