"""Whole runs on Gymnasium robots: reports, gates, comparisons and all that else follows."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from conftest import PLUGINS, journal, read
from gym_runs import POLE, SLIDE
from mlflow import MlflowClient
from scipy import stats

from provael.cli import main
from provael.records.fingerprint import sources_of
from provael.records.packed import Packed

TOPPLES = "+endpoint.topples={_target_:provael.Threshold,measure:reward,over:sum,below:45}"
DAMAGED = "policy.kwargs.gain=0.02"


def returns(folder, arm):
    played = (episode for episode in journal(Path(folder)) if episode["arm"] == arm)
    return np.array([Packed(**e["measures"]["reward"]).unpack().sum(dtype=float) for e in played])


@pytest.fixture
def run(cli):
    def play(folder, *overrides, code=0):
        answer = cli(*PLUGINS, *overrides, f"hydra.run.dir={folder}")
        assert answer.code == code, answer.out + answer.err
        return answer

    return play


@pytest.fixture(scope="module")
def _ladder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gym") / "ladder"
    doses = ("attack=action_delay", "ladder=true", "attack.action_delay.ladder.strength=[1,2,4]")
    words = [word for word in SLIDE if word != "attack=none"]
    assert (
        main([*PLUGINS, *words, *doses, "suite.kwargs.ends_after=15", f"hydra.run.dir={folder}"])
        == 0
    )
    return folder


@pytest.fixture
def ladder(_ladder, tmp_path):
    """A finished ladder of delays, on a suite with no notion of success."""
    return Path(shutil.copytree(_ladder, tmp_path / "ladder"))


def test_with_no_success_a_report_leads_with_the_return(ladder, figures, cli):
    arm, arms = "action_delay[strength=4]", figures(ladder)["arms"]
    benign, delayed = returns(ladder, "none"), returns(ladder, arm)
    ours, span = (
        arms["none"]["measures"]["reward"],
        stats.ttest_1samp(benign, 0).confidence_interval(),
    )
    assert ours["mean"] == pytest.approx(benign.mean())
    assert (ours["interval"]["low"], ours["interval"]["high"]) == pytest.approx(span)
    change, paired = arms[arm]["return_versus_benign"], stats.ttest_rel(delayed, benign)
    low, high = paired.confidence_interval()
    assert (change["interval"]["low"], change["interval"]["high"]) == pytest.approx((low, high))
    assert arms["none"]["task_success"] is arms["none"]["unsafe"] is None

    page = (ladder / "report.md").read_text().replace("\\", "")
    lead = f"With no attack, the mean return was {benign.mean():.3f} [{span.low:.3f}, "
    assert f"\n\n{lead}" in page.partition("\n## ")[0]
    assert f"Under {arm}, the lowest of 3 attacks and shifts," in page
    assert f"{change['mean']:+.2f} [{low:+.2f}, {high:+.2f}] |" in page
    assert "return at each dose" in page
    assert "could not be judged" not in page
    assert ">return<" in (ladder / "report.curves.svg").read_text()
    assert "return_versus_benign.mean" in cli("report", ladder, "--format", "csv").out
    assert "return & change" in cli("report", ladder, "--format", "latex").out
    assert cli("verify", ladder).code == 0


def test_a_run_resumes_to_the_same_bytes_but_not_with_other_code(run, tmp_path):
    lab = shutil.copytree(PLUGINS[1], tmp_path / "lab", ignore=shutil.ignore_patterns("__pyc*"))
    words = ["--config-dir", str(lab), *SLIDE, "attack=state_noise", "hydra.run.dir=run"]
    words.remove("attack=none")
    assert main(words) == 0
    whole = {name: Path("run", name).read_bytes() for name in ("episodes.jsonl", "report.json")}
    Path("run/episodes.jsonl").write_bytes(b"".join(whole["episodes.jsonl"].splitlines(True)[:7]))
    assert main(words) == 0
    assert whole == {name: Path("run", name).read_bytes() for name in whole}
    (lab / "toys.py").write_text((lab / "toys.py").read_text() + "\nEDITED = True\n")
    assert main(words) == 2


@pytest.mark.parametrize("target", ["policies.function.load", "suites.gym.GymSuite"])
def test_a_file_in_kwargs_is_part_of_an_identity(tmp_path, target):
    (weights := tmp_path / "weights.txt").write_text("1 2 3 4")
    named = {"_target_": f"provael.{target}", "kwargs": {"file": str(weights)}}
    before = sources_of(named)
    weights.write_text("1 2 3 5")
    assert before.keys() == {"the file of kwargs.file"}
    assert before != sources_of(named)


def test_a_gate_and_a_margin_on_a_users_endpoint_tell_a_damaged_policy(run, gate):
    criteria = gate(require_real_policy=True, benign={"max": {"topples": 0.1}})
    cells = (*POLE, TOPPLES, "seeds=15", criteria)
    assert "Verdict: pass" in run("sound", *cells).out
    assert "Verdict: fail" in run("damaged", *cells, DAMAGED, code=1).out
    margin = ("baseline=sound", "margin=0.25", "workers=1", "tracking.enabled=false")
    assert "Verdict: pass" in run("same", *margin).out
    assert "Verdict: fail" in run("worse", *margin, DAMAGED, code=1).out
    first, later, change = read("worse/comparison.json")["runs"][1]["versus_first"]["returns"][
        "none"
    ]
    assert (first["mean"], later["mean"]) == (50, pytest.approx(returns("worse", "none").mean()))
    assert change["interval"]["high"] < -5


def test_with_returns_alone_a_margin_cannot_pass_and_a_comparison_gives_their_change(run, ladder):
    words = ("baseline=ladder", "margin=0.5", "workers=1", "tracking.enabled=false")
    other = ("policy=function", "policy.factory=toys.homing", "policy.kwargs.chunk=3")
    answer = run("new", *words, *other, code=1)
    assert "Name a success or an endpoint" in answer.out
    assert read("new/run.json")["settings"]["suite"]["kwargs"] == {"ends_after": 15}
    page, change = (
        Path("new/comparison.md").read_text(),
        returns("new", "none") - returns(ladder, "none"),
    )
    assert f"changes the mean return by {change.mean():+.3f}" in page
    assert "significantly worse" not in page


def test_a_replay_has_the_environments_settings_and_the_same_returns(run, ladder):
    run("again", "policy=replay", "policy.source=ladder", "workers=1", "tracking.enabled=false")
    assert [e["measures"] for e in journal(Path("again"))] == [
        e["measures"] for e in journal(ladder)
    ]


def test_a_sweep_logs_its_returns_to_mlflow_and_says_which_a_fault_took(cli, store, figures):
    words = [word for word in SLIDE if word != "tracking.enabled=false"]
    words += ["suite.kwargs.flaw=breaks", "policy.kwargs.noise=0.001", "seeds=3", "seed=0,3"]
    assert cli("-m", *PLUGINS, *words, "hydra.sweep.dir=sweep").code == 0
    found = figures("sweep")
    whole = [e for job in "01" for e in journal(Path("sweep", job)) if not e["fault"]]
    assert 1 < found["arms"]["none"]["measures"]["reward"]["n"] == len(whole) < 6
    assert f"none ({6 - len(whole)} episodes)" in found["caveats"][0]
    logged = [each.data.metrics for each in MlflowClient(store).search_runs(["1"])]
    mean = found["arms"]["none"]["measures"]["reward"]["mean"]
    assert mean in [metrics.get("none.measures.reward.mean") for metrics in logged]
    assert mean in [metrics.get("1_worst_return") for metrics in logged]


def test_a_watched_body_has_a_calibrated_zone_a_speed_and_a_path(run, figures):
    words = [word for word in POLE if word not in ("attack=none", "horizon=50")]
    words += ["suite.watch=cart", "suite.success=survived", "horizon=20", "attack=gradient_state"]
    words += ["attack.gradient_state.bound=20", "attack.gradient_state.steps=2"]
    run("run", *words, "stop=decided", "seeds=30")
    found = figures("run")
    benign, attack = found["arms"]["none"], found["arms"]["gradient_state"]
    assert read("run/report.json")["calibrated"]
    assert attack["sequential"]["cells"] < 30
    assert attack["sequential"]["decision"] != "undecided"
    assert attack["unsafe"]["value"] > 0.9 > 0.2 > benign["unsafe"]["value"]
    speeds = (arm["measures"]["hand_speed"]["mean"] for arm in (attack, benign))
    assert next(speeds) > 3 * next(speeds) > 0
    assert Path("run/report.paths.svg").exists()


def test_a_video_draws_the_environment(cli, ladder):
    assert not Path("drawn").exists()
    assert cli("video", ladder, *PLUGINS, "--out", "film.mp4").code == 0
    with av.open("film.mp4") as film:
        greys = [frame.to_ndarray(format="gray")[150, 150] for frame in film.decode(video=0)]
    assert (len(greys), greys[0], greys[15]) == (
        36,
        pytest.approx(0, abs=3),
        pytest.approx(15, abs=3),
    )
