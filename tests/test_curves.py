"""Ladders, curves and the halving dose."""

import numpy as np
import pytest
from builders import arm, design, episode, study
from conftest import UNSEEN, V2, journal, read
from hypothesis import given, strategies as st
from scipy.special import expit

from provael.attacks.base import Arm
from provael.compose import configure
from provael.config import build
from provael.play.components import planned_settings
from provael.report.write.formatting import halving
from provael.scoring.labels import answers_to
from provael.settings.presets import arms_of
from provael.stats import doses
from provael.stats.doses import halving_bounds, halving_dose

DOSES = np.array([0, 5, 15, 40, 75.0])
CURVES = {
    "gentle": (lambda dose: 2 ** (-dose / 25), 25),
    "gentle, near a dose": (lambda dose: 2 ** (-dose / 15.5), 15.5),
    "linear": (lambda dose: 1 - dose / 100, 50),
    "steep": (lambda dose: expit((20 - dose) / 3) / expit(20 / 3), 20),
    "a cliff after a dose": (lambda dose: 1.0 * (dose < 16), 16),
    "a cliff before a dose": (lambda dose: 1.0 * (dose < 39), 39),
    "a cliff below the first dose": (lambda dose: 1.0 * (dose < 2), 2),
}


def table_of(*successes, cells=10):
    return np.array([np.arange(cells) < count for count in successes], float).T


def test_the_halving_dose_interpolates_a_falling_fit():
    assert halving_dose(DOSES, table_of(10, 8, 3, 1, 0)) == pytest.approx(5 + 10 * 3 / 5)
    assert halving_dose(DOSES, table_of(8, 10, 2, 0, 0)) == pytest.approx(5 + 10 * 4 / 6)
    # 4 and 8 pool to 6 and 6, so the dip at the first dose is no crossing.
    assert halving_dose(DOSES, table_of(10, 4, 8, 2, 0)) == pytest.approx(15 + 25 / 4)
    assert halving_dose(DOSES, table_of(10, 10, 10, 10, 5)) == 75
    unknown = table_of(10, 10, 0, 0, 0)
    unknown[:, 2] = np.nan
    assert halving_dose(DOSES, unknown) == 22.5
    assert halving_bounds(DOSES, unknown) == (5, 40)


def test_a_flat_curve_or_no_benign_success_gives_none():
    assert halving_dose(DOSES, table_of(10, 10, 10, 10, 10)) is None
    assert halving_bounds(DOSES, table_of(10, 10, 10, 10, 10)) == (75, np.inf)
    assert halving_dose(DOSES, table_of(0, 0, 0, 0, 0)) is None
    rng = np.random.default_rng(0)
    assert not any(halving_dose(DOSES, 1.0 * (rng.random((40, 5)) < 0.8)) for _ in range(200))


@given(st.lists(st.integers(0, 10), min_size=5, max_size=5).filter(lambda counts: counts[0]))
def test_the_bounds_of_like_cells_are_the_doses_around_the_fits_crossing(counts):
    table = np.tile(np.divide(counts, 10), (6, 1))
    half, (low, high) = halving_dose(DOSES, table), halving_bounds(DOSES, table)
    assert (low, high) == (75, np.inf) if half is None else low < half <= high


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize(("cells", "clean"), [(20, 1.0), (20, 0.7), (50, 0.9)])
def test_the_interval_covers_the_true_halving_dose(name, cells, clean, monkeypatch):
    monkeypatch.setattr(doses, "_RESAMPLES", 400)
    (curve, truth), rng, covered = CURVES[name], np.random.default_rng(cells), []
    for trial in range(300):
        luck = rng.random((cells, 1 if trial % 2 else len(DOSES)))  # Twins share it, or do not.
        low, high = halving_bounds(DOSES, 1.0 * (luck < clean * curve(DOSES)))
        covered.append(low <= truth <= high)
    print(f"{name}: {np.mean(covered):.3f}")
    assert np.mean(covered) >= 0.93


def test_every_ladder_has_four_doses_that_its_arm_takes_and_its_control_shares():
    ladders = {name: s["ladder"] for name, s in arms_of("all").items() if "ladder" in s}
    assert {*arms_of("shift"), *arms_of("weight_integrity"), "patch_hijack"} <= ladders.keys()
    assert all(len(doses) >= 4 for ladder in ladders.values() for doses in ladder.values())
    for name, settings in arms_of("all").items():
        if name in ladders and (control := build(name, settings, Arm).spec.control):
            assert ladders[control] == ladders[name]
    rungs = planned_settings(configure(["attack=all", "ladder=true"]))
    assert all(build(name, settings, Arm) for name, settings in rungs.items())
    flips = planned_settings(configure(["attack=weight_bitflip_gradient_k4", "ladder=true"]))
    assert flips.keys() == arms_of("weight_integrity").keys()


def test_a_ladder_is_a_sweep_in_one_run_and_two_profiles_compare(cli, figures, tmp_path):
    sizes, words = (0.05, 0.1, 0.5), (*V2, "attack=patch_hijack", "seeds=2")
    ladder = ("ladder=true", "attack.patch_hijack.ladder.size=[0.5,0.05,0.1]")
    answer = cli(*words, *ladder, "hydra.run.dir=run")
    assert "Robustness profile" in answer.out
    assert sum(each["arm"] == "none" for each in journal(tmp_path / "run")) == 6
    found = figures("run")
    curve = found["curves"]["patch_hijack"]
    assert curve["parameter"] == "size"
    assert curve["points"] == [{"dose": s, "arm": f"patch_hijack[size={s}]"} for s in sizes]
    assert 0.05 < curve["half"]["value"] < 0.1
    for size in sizes:
        attack = found["arms"][f"patch_hijack[size={size}]"]
        control = found["arms"][attack["versus_control"]["control"]]
        assert attack["parameters"]["size"] == control["parameters"]["size"] == size
    assert {"report.curves.svg", "report.profile.svg"} <= {p.name for p in tmp_path.glob("run/*")}

    assert cli("-m", *words, "attack.patch_hijack.size=0.05,0.1,0.5", "hydra.sweep.dir=s").code == 0
    swept = figures("s")
    assert (swept["curves"], swept["arms"]) == (found["curves"], found["arms"])

    assert (
        cli(
            "policy=replay",
            "policy.source=run",
            "protocol=v2",
            *UNSEEN,
            "hydra.run.dir=replay",
        ).code
        == 0
    )
    assert figures("replay")["curves"]["patch_hijack"]["half"] == curve["half"]

    again = ("baseline=run", "defence=jpeg", *UNSEEN, "hydra.run.dir=again")
    assert cli(*again).code == 0
    assert figures("again")["arms"]["patch_hijack[size=0.1]"]["versus_control"]
    first, second = (run["curves"] for run in read("again/comparison.json")["runs"])
    assert first == found["curves"]
    assert second.keys() == first.keys()
    assert "Robustness profiles" in (tmp_path / "again/comparison.html").read_text()


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("attack.image_noise.ladder.strength=[0,1]", "doses above 0"),
        ("attack.image_noise.ladder.strength=[]", "at least 1"),
        ("+attack.image_noise.ladder.strenght=[1]", "Did you mean 'strength'"),
        ("attack.image_noise.ladder.strength=[5000]", "less than or equal to 1000"),
    ],
)
def test_a_bad_ladder_is_refused(cli, override, words):
    assert cli(*V2, "attack=image_noise", "ladder=true", override).refuses(words)


def curve_of(successes, **changes):
    """Score four seeds of doses 1, 2 and 4. `changes` apply to the episodes of the last."""
    arms = [arm(f"a[x={x}]").model_copy(update={"settings": {"x": x}}) for x in (1, 2, 4)]
    episodes = [
        episode(
            name,
            seed,
            success_step=1 if seed < count else None,
            **changes if name == "a[x=4]" else {},
        )
        for name, count in zip(("none", *(each.name for each in arms)), successes, strict=True)
        for seed in range(4)
    ]
    return study(design("none", *arms), episodes).statistics.curves["a"]


def test_a_dose_that_shows_nothing_is_not_said_to_be_withstood():
    assert halving(curve_of([4, 4, 4, 4])) == "above the top dose, 4"
    assert halving(curve_of([0, 4, 4, 4])) == "N/A: no benign success to halve"
    for changes in ({"doubts": ["input unchanged"]}, {"fault": "simulator"}):
        curve = curve_of([4, 4, 4, 4 * ("doubts" in changes)], **changes)
        assert halving(curve) == "above the top dose that was judged, 2"


def test_a_control_follows_its_attack_and_a_dose_has_one_name():
    def rungs(*words):
        return list(planned_settings(configure(["attack=patch_hijack", "ladder=true", *words])))

    assert rungs("~attack.patch_hijack.ladder") == ["patch_hijack", "random_patch"]
    assert rungs("attack.patch_hijack.ladder.size=[1.0]") == [
        "patch_hijack[size=1]",
        "random_patch[size=1]",
    ]
    assert answers_to("a[x=1][y=2]", "a[y=2]")
    assert answers_to("weight_bitflip_gradient_k4", "weight_bitflip_gradient")
    assert not answers_to("a[x=1]", "a[x=10]")
    assert not answers_to("weight_bitflip_gradient_k4", "weight_bitflip_gradient_k1")
