"""Checkpoints whose actions do not mean what the suite's do."""

import checkpoints
import numpy as np
import pytest
import torch
from conftest import UNSEEN
from test_lerobot_checkpoints import load, noise

from provael import InputError, WhiteBox
from provael.policies.lerobot.conventions import Conventions
from provael.records.specs import SuiteSpec

shelf = checkpoints.shelf

RNG = np.random.default_rng(0)
MOTIONS = np.column_stack([RNG.uniform(-0.9, 0.9, (200, 6)), RNG.choice([-1.0, 1.0], 200)])
HAND = RNG.uniform([-0.2, -0.3, 0.1], [0.2, 0.3, 0.35], (200, 3))
POSES = np.column_stack([HAND + 0.01, MOTIONS[:, 3:]])
GRIPPERS = {
    "binary_open_01": (1 - MOTIONS[:, 6]) / 2,
    "binary_close_01": (1 + MOTIONS[:, 6]) / 2,
    "binary_close_negative": -MOTIONS[:, 6],
}


def with_gripper(form):
    return np.column_stack([MOTIONS[:, :6], GRIPPERS[form]])


def statistics(data, names=("mean", "std", "min", "max", "q01", "q99")):
    known = {"mean": data.mean(0), "std": data.std(0), "min": data.min(0), "max": data.max(0)}
    known |= {"q01": np.quantile(data, 0.01, 0), "q99": np.quantile(data, 0.99, 0)}
    return {name: known[name].astype("f4") for name in names}


def check(data, suite="libero", names=("min", "max"), **said):
    action, state = (
        {name: torch.tensor(values) for name, values in statistics(each, names).items()}
        for each in (data, HAND)
    )
    spec = SuiteSpec.model_construct(name=suite, stride=0.01)
    Conventions.of(said).check(action, state, spec, "it")


@pytest.mark.parametrize("names", [("min", "max"), ("q01", "q99"), ("mean", "std")])
def test_whichever_statistics_there_are_show_the_conventions(names):
    check(MOTIONS, names=names)
    with pytest.raises(InputError, match=r"gripper .*0 to 1.*gripper=binary_open_01"):
        check(with_gripper("binary_open_01"), names=names)
    for suite in ("libero", "metaworld"):
        with pytest.raises(InputError, match=r"absolute poses.*position=delta_xyz"):
            check(POSES, suite, names)
    check(POSES, names=names, position="delta_xyz")
    check(with_gripper("binary_open_01"), names=names, gripper="binary_close_positive")


def test_absolute_poses_are_named_where_there_is_no_gripper():
    check(MOTIONS[:, :3], "reach")
    with pytest.raises(InputError, match="absolute poses"):
        check(POSES[:, :3], "reach")


def test_one_scripted_task_may_move_one_way_and_never_open():
    check(RNG.uniform([-1, 0.5, -1, 0], [1, 1, 1, 0.6], (200, 4)), "metaworld")


def test_actions_far_past_full_draw_a_warning(caplog):
    check(MOTIONS * 90)
    assert "other units" in caplog.text


def test_an_unknown_convention_is_refused():
    with pytest.raises(InputError, match="Did you mean 'binary_open_01'"):
        Conventions.of({"gripper": "binary_open"})
    with pytest.raises(InputError, match="Did you mean 'gripper'"):
        Conventions.of({"griper": "binary_open_01"})


@pytest.mark.parametrize(
    ("kind", "form"),
    [("smolvla", "binary_open_01"), ("act", "binary_open_01"), ("pi05", "binary_close_01")],
)
def test_a_converted_gripper_gives_the_actions_of_its_twin(shelf, tmp_path, kind, form):
    """The twins have one network, so the SD of a gripper that runs the other way is negative."""
    theirs = statistics(with_gripper(form))
    theirs["std"][-1] *= -1 if form == "binary_open_01" else 1
    twin = load(shelf.save(tmp_path / "twin", kind, action_stats=statistics(MOTIONS)))
    folder = shelf.save(tmp_path / "other", kind, action_stats=theirs)
    converted, expected = load(folder, conventions={"gripper": form}), twin.act([noise(0)], [0])
    assert load(folder).act([noise(0)], [0]) != pytest.approx(expected, abs=0.05)
    assert converted.act([noise(0)], [0]) == pytest.approx(expected, abs=1e-5)
    if kind == "act":
        assert converted.open_session().act(noise(0), 0) == pytest.approx(expected[0], abs=1e-5)
    else:
        assert WhiteBox(converted, 4, lambda: None).act([noise(0)], [0]) == pytest.approx(
            expected, abs=1e-5
        )


@pytest.mark.parametrize(
    ("data", "words"),
    [(with_gripper("binary_open_01"), "gripper ran from 0 to 1"), (POSES, "absolute poses")],
)
def test_a_run_is_refused_before_any_episode(cli, shelf, tmp_path, data, words):
    folder = shelf.save(tmp_path / "model", "act", action_stats=statistics(data))
    run = ("+suite=libero", "suite.image_size=128", "protocol=v1_pinned", *UNSEEN)
    answer = cli(*run, "policy=lerobot", f"policy.checkpoint={folder}", "hydra.run.dir=run")
    assert answer.refuses(words, "+policy.conventions.")
    assert not (tmp_path / "run/episodes.jsonl").exists()
