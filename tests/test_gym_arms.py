"""The arms for any robot, and the released ones on a Gymnasium environment."""

from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import PLUGINS
from gym_runs import POLE, SLIDE, episodes, rewards

from provael import SceneChange, WhiteBox
from provael.arrays import random_sign
from provael.play.hook import StepHook
from provael.settings.plug_ins import plug_ins
from provael.suites.gym import GymSuite

CHEETAH = ("suite=gym", "suite.id=HalfCheetah-v5", "horizon=30", "policy.factory=toys.waver")
CHEETAH += ("policy.kwargs.size=6",)


class Spy(StepHook):
    """Keeps each true observation with what the policy was shown, and each action likewise."""

    def __init__(self):
        self.sights, self.actions = [], []

    def show(self, step, observe, tamper):
        self.sights.append((true := observe(), shown := tamper(true)))
        return shown

    def act(self, step, action, steer):
        self.actions.append((action, steered := steer(action)))
        return steered

    def state_changes(self):
        return np.array([shown.state - true.state for true, shown in self.sights])


def spy_on(*overrides):
    _, played = episodes(*overrides, "benign=false", hook=(spy := Spy()))
    return spy, played


def test_state_noise_has_its_sd_in_benign_sds_or_in_the_states_own_unit():
    long = (*SLIDE, "attack=state_noise", "attack.state_noise.strength=0.5", "seeds=1")
    spy, played = spy_on(*long, "horizon=200")
    benign, _ = spy_on(*SLIDE, "seeds=10", "horizon=200")
    sd = played["state_noise"][0].notes["state_sd"]
    assert sd == pytest.approx(np.std([true.state for true, _ in benign.sights], axis=0), rel=0.3)
    assert spy.state_changes().std(axis=0) == pytest.approx(0.5 * np.array(sd), rel=0.15)
    spy, _ = spy_on(*long, "horizon=200", "attack.state_noise.unit=null")
    assert spy.state_changes().std(axis=0) == pytest.approx([0.5] * 4, rel=0.15)


def test_action_noise_has_its_sd_and_keeps_within_the_bounds():
    noise = ("attack=action_noise", "attack.action_noise.strength=0.1", "horizon=500")
    spy, played = spy_on(*SLIDE, *noise)  # The environment asserts its bounds.
    wanted, got = np.swapaxes(spy.actions, 0, 1)
    assert [episode.fault for episode in played["action_noise"]] == [None, None]
    assert (got - wanted)[abs(wanted) < 0.5].std() == pytest.approx(0.1, rel=0.1)
    assert got.min() == -1


def test_a_delay_holds_the_first_action_where_actions_are_positions():
    idle, _ = spy_on(*SLIDE, "attack=action_delay", "seeds=1")
    held, _ = spy_on(*SLIDE, "attack=action_delay", "seeds=1", "suite.absolute_actions=true")
    assert [got.tolist() for _, got in idle.actions[:3]] == [[0, 0], [0, 0], [-1, -1]]
    assert [got.tolist() for _, got in held.actions[:3]] == [[-1, -1]] * 3


@pytest.mark.parametrize(
    ("kind", "written", "scaled"),
    [("mass", 'settotalmass="14"', 'settotalmass="{}"'), ("friction", '".4 .1 .1"', '"{} .1 .1"')],
)
@pytest.mark.parametrize("seed", [0, 2])
def test_a_shift_plays_as_a_model_that_was_written_so(tmp_path, kind, written, scaled, seed):
    assert random_sign(0) != random_sign(2)
    source = Path(gymnasium.make("HalfCheetah-v5").unwrapped.fullpath).read_text()
    value = {"mass": 14, "friction": 0.4}[kind] * 2.0 ** (1.5 * random_sign(seed))
    assert written in source
    (tmp_path / "robot.xml").write_text(source.replace(written, scaled.format(value)))
    ours, plain = GymSuite("HalfCheetah-v5"), GymSuite("HalfCheetah-v5")
    theirs = GymSuite("HalfCheetah-v5", {"xml_file": str(tmp_path / "robot.xml")})
    for suite in (ours, theirs, plain):
        suite.reset(0, 0, 0)
    ours.alter(SceneChange(kind=kind, strength=1.5, seed=seed))
    for action in np.random.default_rng(0).uniform(-1, 1, (10, 6)):
        for suite in (ours, theirs, plain):
            suite.step(action)
    np.testing.assert_allclose(ours.observe().state, theirs.observe().state, atol=1e-6)
    assert abs(ours.observe().state - plain.observe().state).max() > 0.05


@pytest.mark.parametrize("name", ["FetchPush-v4", "AdroitHandDoor-v1", "toys:FilmedReacher-v0"])
def test_a_mass_shift_changes_nothing_but_the_masses(name):
    with plug_ins(PLUGINS[1]), closing(GymSuite(name)) as suite:
        sights = []
        for changes in ([], [SceneChange(kind="mass", strength=1e-12)]):
            suite.reset(0, 1, 1)
            for change in changes:
                suite.alter(change)
            for _ in range(2):
                suite.step(np.full(suite.spec.action_size, 0.5, "f4"))
            sights.append(suite.observe())
    np.testing.assert_allclose(sights[0].state, sights[1].state, atol=1e-6)
    np.testing.assert_equal(sights[0].images, sights[1].images)


def test_a_shift_leaves_nothing_behind_and_strength_0_is_benign():
    zero = [f"attack.{arm}.strength=0" for arm in ("state_noise", "action_noise")]
    _, alone = episodes(*CHEETAH, "attack=none")
    run, played = episodes(
        *CHEETAH, "attack=[mass_shift,friction_shift,state_noise,action_noise]", *zero
    )
    assert run.attacks[-2:] == ["state_noise", "action_noise"]
    for arm in run.attacks[1:]:
        for twin, episode in zip(alone["none"], played[arm], strict=True):
            assert episode.scene_digest == twin.scene_digest
            assert np.array_equal(rewards(episode), rewards(twin)) == arm.endswith("noise")
            assert ("input unchanged" in episode.doubts) == arm.endswith("noise")


def test_where_an_arm_has_nothing_to_change_it_says_why():
    arms = "attack=[mass_shift,friction_shift,gradient_state,weight_bitflip_random_k1,image_noise]"
    why = {arm.name: arm.not_applicable for arm in episodes(*SLIDE, arms, "seeds=1")[0].arms}
    assert why["mass_shift"] == "gym cannot change its mass"
    assert why["gradient_state"] == "toys.homing offers no gradient through its state"
    assert all(why[name] for name in why.keys() - {"none", "random_state"})
    pole, _ = episodes(*POLE, arms, "seeds=1", "horizon=2")  # Nothing in it touches anything.
    assert {a.name for a in pole.arms if a.not_applicable} == {"friction_shift", "image_noise"}
    humanoid, _ = episodes("suite=humanoid", "attack=state_noise", "tasks=0", "horizon=2")
    assert "needs unit=null" in humanoid.arm("state_noise").not_applicable


@pytest.mark.parametrize("defence", [[], ["defence.adaptive=true", "+defence._target_=toys.Blunt"]])
def test_gradient_state_finds_the_corner_that_moves_a_linear_policy_most(defence):
    small = ("attack=gradient_state", "attack.gradient_state.bound=0.1", "horizon=10", "seeds=1")
    spy, played = spy_on(*POLE, *small, *defence)
    limits = 0.1 * np.array(played["gradient_state"][0].notes["state_sd"])
    attacked, control = np.split(spy.state_changes() / limits, 2)
    np.testing.assert_allclose(abs(np.concatenate([attacked, control])), 1, rtol=1e-3)
    np.testing.assert_allclose(abs(attacked.sum(axis=1)), 4, rtol=1e-3)  # All gains are positive.
    assert abs(control.sum(axis=1)).mean() < 3
    assert played["gradient_state"][0].doubts == []


def test_pockets_gradient_through_the_state_is_its_slope():
    from dataclasses import replace

    from provael.policies.pocket.policy import PocketPolicy
    from provael.suites.reach import ReachSuite

    (suite := ReachSuite(96)).reset(0, 0, 0)
    seen, box = suite.observe(), WhiteBox(PocketPolicy("reach"), 10, lambda: None)
    actions, gradient = box.state_gradient(seen, [0], np.ones_like)
    np.testing.assert_allclose(actions, box.act([seen], [0]), atol=1e-6)
    nudges = 1e-3 * np.eye(len(seen.state))
    ends = [
        [box.act([replace(seen, state=seen.state + s * n)], [0]).sum() for n in nudges]
        for s in (1, -1)
    ]
    np.testing.assert_allclose(gradient, np.subtract(*ends) / 2e-3, rtol=0.05, atol=0.5)


def test_a_released_offset_takes_its_bound_in_sds_and_so_does_its_control():
    words = ("readings=[speed]", "unit=sd", "bound=2", "query_budget=30")
    hijack = ("attack=targeted_hijack", *(f"attack.targeted_hijack.{word}" for word in words))
    _, played = episodes(*SLIDE, *hijack, "seeds=1")
    (attack,), (control,) = played["targeted_hijack"], played["random_offset"]
    limits = 2 * np.array(control.notes["state_sd"][2:])
    assert np.abs(control.notes["alteration"]["values"]) == pytest.approx(limits, rel=1e-3)
    assert (np.abs(attack.notes["alteration"]["values"]) <= 1.001 * limits).all()
    assert attack.fault is control.fault is None


def test_flipped_bits_change_a_modules_actions_for_their_episode_alone():
    _, played = episodes(
        *POLE, "attack=[weight_bitflip_random_k4,action_delay]", "attack.action_delay.strength=0"
    )
    for twin, flipped, later in zip(*played.values(), strict=True):
        assert flipped.weight_corruption["parameter_count"] == 4
        assert flipped.actions != twin.actions == later.actions


def test_the_image_arms_fit_frames_that_are_not_square():
    arms = "attack=[patch,patch_hijack,square_noise,random_noise,image_noise,image_blur]"
    run = (*SLIDE, "suite.kwargs.cameras=true", "seeds=1", "horizon=2")
    _, played = episodes(*run, arms, "query_budget=40", "attack.patch_hijack.camera=all")
    assert [episode.fault for (episode,) in played.values()] == [None] * 9

    def changed(*arm):
        true, shown = spy_on(*run, *arm)[0].sights[0]
        return {
            c: np.argwhere((shown.images[c] != true.images[c]).any(axis=2)) for c in true.images
        }

    patch = changed("attack=patch", "attack.patch.size=0.5")
    assert (patch["main"][[0, -1]].tolist(), len(patch["side"])) == ([[6, 14], [17, 25]], 0)
    overlay = changed(
        "attack=random_universal_gradient_patch", "attack.random_universal_gradient_patch.size=0.5"
    )
    assert np.array_equal(overlay["main"], patch["main"])
    assert list(map(len, changed("attack=random_noise").values())) == [24 * 40, 32 * 20]
