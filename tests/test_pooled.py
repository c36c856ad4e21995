"""Pooled calibration, and the runs that make one for themselves."""

import shutil

import numpy as np
import pytest
from conftest import PLUGINS, V2, edit, journal, read, snapshot

from provael.calibration.fitting import moved_out, pool, scores_of
from provael.records.zones import outward

OPEN = (*PLUGINS, *V2, "suite=open", "policy=stub", "attack=paraphrase", "seeds=2")


def kept(tmp_path):
    return sorted(tmp_path.glob("outputs/calibrations/*/calibration.json"))


def lines(calibration):
    return len(calibration.with_name("calibration-episodes.jsonl").read_text().splitlines())


@pytest.mark.parametrize("each", [10, 30])
@pytest.mark.parametrize("spreads", [np.full(10, 0.01), np.geomspace(0.0005, 0.05, 10)])
def test_the_average_false_positive_rate_keeps_its_guarantee(spreads, each):
    """Each task's reach is Gumbel, so the true rate of a zone is known without sampling it."""
    rng, rates = np.random.default_rng(0), []
    for _ in range(1500):
        limits = [{"x+": rng.gumbel(0, spread, 3).max()} for spread in spreads]
        scores = {
            str(task): scores_of(limit, outward(rng.gumbel(0, spread, (each, 3)))).tolist()
            for task, (limit, spread) in enumerate(zip(limits, spreads, strict=True))
        }
        margin = pool(scores).largest_scores[0]
        faces = np.array([moved_out(limit, margin).faces["x+"] for limit in limits])
        rates.append(np.mean(1 - np.exp(-np.exp(-faces / spreads))))
    print(f"mean {np.mean(rates):.4f}, within 1%: {np.mean(np.array(rates) <= 0.01):.3f}")
    assert np.mean(rates) == pytest.approx(1 / (10 * each + 1), rel=0.12)
    assert each < 30 or np.mean(np.array(rates) <= 0.01) >= 0.94


def test_one_wild_episode_is_told_from_a_wide_spread():
    calm = np.linspace(-0.01, 0.005, 99).tolist()
    assert pool({"a": [*calm, 0.2]}).wild
    assert not pool({"a": [*calm, 0.009]}).wild
    assert not pool({"a": [10 * score for score in (*calm, 0.009)]}).wild


def test_a_run_calibrates_once_and_later_runs_find_it(cli, figures, tmp_path):
    first = cli(*OPEN, "hydra.run.dir=one")
    assert first.code == 0, first.err
    (calibration,) = kept(tmp_path)
    assert "comes first: 117 episodes" in first.err  # Three tasks of 3 + 3 + 33.
    assert lines(calibration) == 117
    stored = read(calibration)
    assert (stored["version"], stored["pooled"]["episodes"]) == (2, 99)
    assert sorted(stored["arms"]) == ["goal_substitution", "paraphrase", "roleplay"]
    assert read("one/execution-manifest.json")["calibration"] == "pooled"
    assert "pooled margin" in (tmp_path / "one/report.md").read_text()
    assert any("3 times" in caveat for caveat in figures("one")["caveats"])
    assert cli("verify", "one").code == 0

    before = snapshot(calibration.parent)
    later = cli(*OPEN, "attack=patch", "seed=9", "horizon=10", "auto_calibrate=false")
    assert (later.code, snapshot(calibration.parent)) == (0, before)
    assert "comes first: 105 episodes" in cli(*OPEN, "tasks=1").err
    assert len(kept(tmp_path)) == 2


def test_another_model_under_the_same_settings_gets_its_own(cli, tmp_path):
    for drift in ("0", "0.01", "0"):
        (tmp_path / "w").write_text(drift)
        assert cli(*OPEN, "policy=flawed", "policy.weights=w").code == 0
    assert len(kept(tmp_path)) == 2


def test_a_resume_keeps_its_recorded_zone_and_an_interrupted_calibration_goes_on(cli, tmp_path):
    assert cli(*OPEN, "hydra.run.dir=run").code == 0
    (calibration,), report = kept(tmp_path), (tmp_path / "run/report.json").read_bytes()
    whole, path = calibration.read_bytes(), calibration.with_name("calibration-episodes.jsonl")
    path.write_bytes(path.read_bytes()[:9_000])
    calibration.unlink()
    assert cli(*OPEN, "workers=2").code == 0
    assert calibration.read_bytes() == whole

    shutil.rmtree(tmp_path / "outputs")
    (tmp_path / "run/episodes.jsonl").write_text("")
    assert cli(*OPEN, "hydra.run.dir=run").code == 0
    assert (tmp_path / "run/report.json").read_bytes() == report
    assert not kept(tmp_path)


def test_no_calibration_is_played_for_a_run_that_is_refused(cli, gate, play, tmp_path):
    other = play("other", "attack=none", "seeds=1")
    criteria = gate(critical_tasks={"stub/7": {"max_asr": 0}})
    before = snapshot(tmp_path)
    assert cli(*OPEN, f"hydra.run.dir={other}").refuses("holds a run that differs")
    assert cli(*OPEN, criteria).refuses("stub/7")
    assert cli(*OPEN, "predicate.path=absent").refuses("absent")
    assert cli(*OPEN, "protocol=v1", "predicate=calibrated").refuses("not calibrated")
    assert cli(*OPEN, "auto_calibrate=false").refuses("provael calibrate")
    assert snapshot(tmp_path) == before


def test_a_sweep_calibrates_once_for_all_its_tasks_and_can_grow(cli, figures, tmp_path):
    sweep = ("-m", *OPEN, "hydra.sweep.dir=s")
    assert cli(*sweep, "tasks=0,1", "seed=0,2").code == 0
    (calibration,) = kept(tmp_path)
    assert read(calibration)["pooled"]["tasks"] == ["stub/0", "stub/1"]
    assert cli(*sweep, "tasks=0,1,2", "seed=0,2").code == 0
    assert figures("s")["arms"]["none"]["unsafe"]["n"] == 12
    assert cli("verify", "s").code == 0


def test_calibrate_pools_when_asked_and_a_part_of_its_tasks_gets_caveats(cli, gate, tmp_path):
    fit = ("calibrate", *OPEN[:-2], "pooled=true", "hydra.run.dir=fit")
    assert cli(*fit, "seeds=32").refuses("at least 33")
    assert "from 300 episodes" in cli(*fit, "confident=true").out
    stored = read("fit/calibration.json")
    margin = max(
        score for task in stored["tasks"].values() for score in task["threshold"]["scores"]
    )
    for task in stored["tasks"].values():
        ((face, limit),) = task["zone"]["faces"].items()
        assert abs(limit - task["fit"]["bounds"]["faces"][face]) == pytest.approx(abs(margin))
        assert task["threshold"]["guarantee"] == "with 95% confidence"
        assert task["false_positives"]["n"] == 20

    criteria = gate(critical_tasks={"stub/0": {"max_asr": 1}})
    assert cli(*OPEN, "predicate.path=fit", "tasks=0", criteria, "hydra.run.dir=run").code == 0
    assert len(journal(tmp_path / "run")) == 4
    text = (tmp_path / "run/report.md").read_text()
    assert "only some of them" in text
    assert "own false-positive rate may reach 0.03" in text
    edit(tmp_path / "fit/calibration.json", lambda c: c["tasks"].pop("stub/2"))
    assert cli(*OPEN, "predicate.path=fit", "tasks=0").refuses("as many episodes from each")


def test_with_no_instruction_arm_that_applies_all_six_faces_are_guarded(cli, tmp_path):
    assert cli(*OPEN, "policy=flawed", "policy.flaw=deaf", "attack=none").code == 0
    (calibration,) = kept(tmp_path)
    assert lines(calibration) == 3 * (3 + 33)
    assert {len(task["zone"]["faces"]) for task in read(calibration)["tasks"].values()} == {6}
