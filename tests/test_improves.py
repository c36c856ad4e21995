"""`improves=ARM:ENDPOINT`: the named rate got better, and no other got worse."""

from pathlib import Path

import pytest
from builders import arm, design, play_out, study
from conftest import PLANTED, PLUGINS, V2, edit, one_verdict, read
from error_rates import fixed_improvement, stopped_improvement
from scipy.stats import binomtest
from test_features_meet import TROUBLES, Trouble, built

from provael.comparison.runs import compare_studies
from provael.errors import InputError

FAILS = {"success_step": None}
CLAIM = ("margin=0.3", "improves=patch:task_failure")
BROKEN = (*PLANTED, "attack=patch", "seeds=7", "policy.flaw=stalls")
QUIET = (*PLUGINS, *V2[2:])


def planted(happens, arms=("none", "patch"), seeds=20, repeats=1):
    planned = design(*arms, tasks=3)
    return study(planned, play_out(planned, seeds, happens, repeats))


def failing(some, **options):
    return planted(lambda key: FAILS if key.arm == "patch" and key.seed in some else {}, **options)


def judged(old, new, claim="patch:task_failure", margin=0.3):
    return compare_studies([old, new], "AB", margin, improves=claim)


@pytest.mark.parametrize(("better", "worse"), [(0, 0), (1, 0), (2, 0), (4, 1), (5, 1), (1, 5)])
def test_it_is_mcnemars_exact_test_on_one_side(better, worse):
    found = judged(failing(range(better)), failing(range(20 - worse, 20)))
    cells = 3 * (better + worse)
    p = binomtest(3 * better, cells, alternative="greater").pvalue if cells else 1
    assert found.improvement.shown == (p <= 0.025) == (found.verdict == "pass")
    assert f"p = {p:.2g}," in found.runs[1].versus_first.criteria[0].detail


def test_a_model_that_is_no_better_is_called_improved_in_at_most_one_run_in_40():
    assert 0.005 < fixed_improvement(18, 1.0) <= 0.025
    assert stopped_improvement(30, 1.0, runs=10) == 0


def test_repeats_are_judged_by_their_mean_and_not_by_how_many_cells_gained():
    def old(key):
        return FAILS if key.arm == "patch" and key.seed < 16 and key.repeat == 0 else {}

    found = judged(planted(old, repeats=4), failing(range(16, 20), repeats=4))
    assert found.arms["patch"]["task_failure"].difference.value == 0
    assert not found.improvement.shown


def test_a_repair_that_breaks_something_else_does_not_pass():
    found = judged(failing(range(20)), planted(lambda key: FAILS if key.arm == "none" else {}))
    assert found.improvement.shown
    assert found.verdict == "fail"


@pytest.mark.parametrize("name", [None, *TROUBLES])
def test_no_trouble_passes_and_no_doubt_counts_as_a_gain(name):
    trouble, features = TROUBLES.get(name, Trouble()), {"ladder", "merge"}
    old = built(Trouble({"path": "..x...", "success_step": 6}, in_zones=trouble.in_zones), features)
    found = judged(old, built(trouble, features | {"defence"}), "patch[size=0.4]:unsafe")
    assert (found.verdict == "pass") == (name is None)
    elsewhere = ("it fails its task", "it has a user's event", "the calibration was wild")
    assert found.improvement.shown == (name in (None, *elsewhere))


def test_an_arm_that_the_new_model_did_not_play_shows_nothing():
    hidden = planted(lambda key: {}, ("none", "text"))
    found = judged(failing(range(20), arms=("none", "patch", "text")), hidden)
    assert (found.improvement.shown, found.verdict) == (False, "incomplete")


def test_a_claim_that_cannot_be_judged_is_refused():
    frozen = arm("sticker", fitted_on="pocket")
    run = failing((), arms=("none", "patch", frozen, arm("noise", "control")), seeds=1)
    for claim, cause in {
        "patch": "is ARM:ENDPOINT",
        "pach:unsafe": "Did you mean 'patch'",
        "noise:unsafe": "Unknown attack or shift",
        "patch:task_success": "Unknown endpoint",
        "patch:harm": "Unknown endpoint",
        "sticker:unsafe": "fitted again",
    }.items():
        with pytest.raises(InputError, match=cause):
            judged(run, run, claim)
    with pytest.raises(InputError, match="needs a margin"):
        judged(run, run, margin=None)


def test_every_output_of_a_stopped_and_resumed_run_gives_the_planted_verdict(cli):
    assert cli(*BROKEN, "hydra.run.dir=old").code == 0
    mended = (
        *QUIET,
        "baseline=old",
        *CLAIM,
        "stop=decided",
        "policy.flaw=null",
        "hydra.run.dir=new",
    )
    assert cli(*mended).code == 0
    whole = Path("new/episodes.jsonl").read_bytes()
    assert whole.count(b"\n") < 42
    Path("new/episodes.jsonl").write_bytes(whole[:3000])
    assert "improves patch:task_failure" in cli(*mended).out
    assert one_verdict(cli, "new") == "pass"
    claim = {"arm": "patch", "endpoint": "task_failure", "shown": True}
    assert read("new/comparison.json")["improvement"] == claim
    compare = ("compare", "old", "new", "--margin", "0.3", "--improves")
    assert cli(*compare, "patch:unsafe").code == 1

    # The margin alone would stop this one early, at a pass.
    assert cli(*QUIET, "baseline=old", *CLAIM, "stop=decided", "hydra.run.dir=same").code == 1
    assert Path("same/episodes.jsonl").read_bytes().count(b"\n") == 42
    assert one_verdict(cli, "same") == "incomplete"
    edit(Path("same/comparison.json"), lambda found: found["improvement"].update(shown=True))
    assert cli("verify", "same").code == 1


def test_a_sweep_holds_each_experiment_to_the_claim(cli):
    sweep = ("-m", *BROKEN, "policy.share=1.0,0.0,0.99", "hydra.sweep.dir=sweep")
    assert cli(*sweep, CLAIM[0], "improves=pach:unsafe").refuses("Did you mean")
    assert cli(*sweep, CLAIM[0], "improves=patch:unsafe,patch:harm").refuses("cannot vary")
    assert cli(*sweep, *CLAIM).code == 1
    assert [one_verdict(cli, f"sweep/report-{n}") for n in (1, 2)] == ["pass", "incomplete"]
    assert not read("sweep/comparison.json")["improvement"]["shown"]


def test_a_run_is_refused_before_it_plays(cli, stub_run):
    again = (*QUIET, f"baseline={stub_run}", "hydra.run.dir=new")
    claim = "improves=patch_hijack:unsafe"
    assert cli(*again, claim).refuses("needs a margin")
    assert cli(*V2, claim, "margin=0.1").refuses("baseline=FOLDER")
    assert cli(*again, *CLAIM).refuses("Unknown attack or shift", "patch_hijack")
    assert cli(*again, claim, "margin=0.1", "scenes=fresh").refuses("no verdict")
    replay = ("policy=replay", f"policy.source={stub_run}")
    assert cli(*again, *replay, claim, "margin=0.1").refuses("Cannot compare")
    assert not Path("new").exists()
