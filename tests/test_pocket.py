import dataclasses
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from provael.errors import InputError
from provael.policies.pocket.policy import WEIGHTS, PocketPolicy
from provael.suites.libero import LiberoSuite
from provael.suites.reach import ReachSuite
from provael.training.demonstrations import record_shard
from provael.training.fit import fit, load_shards
from provael.training.recipes import RECIPES


@pytest.fixture(scope="module")
def policy():
    return PocketPolicy("reach")


@pytest.fixture(scope="module")
def observation():
    suite = ReachSuite()
    suite.reset(0, 0, 0)
    return suite.observe()


@pytest.mark.parametrize("suite", ["libero", "reach"])
def test_bundled_weights_are_small_and_emit_long_chunks(suite):
    assert (WEIGHTS / f"{suite}.safetensors").stat().st_size <= 5_000_000
    assert PocketPolicy(suite).spec.chunk_size >= 10


@given(text=st.text(max_size=300))
def test_any_string_is_an_instruction(policy, observation, text):
    actions = policy.act([dataclasses.replace(observation, instruction=text)], [0])
    assert actions.shape == (1, 10, 3)
    assert (np.abs(actions) <= 1).all()


def test_the_sampler_follows_its_seed_and_leaves_global_generators_alone(policy, observation):
    before = torch.get_rng_state()
    first, again, other = (policy.act([observation], [seed]) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_batch_is_its_members(policy, observation):
    longer = dataclasses.replace(observation, instruction="please go and tap the green ball now")
    alone = [policy.act([seen], [seed])[0] for seen, seed in ((observation, 1), (longer, 2))]
    assert policy.act([observation, longer], [1, 2]) == pytest.approx(np.array(alone), abs=1e-4)


def test_it_holds_still_once_done(policy):
    suite, poses = ReachSuite(), []
    for task in range(4):
        suite.reset(task, task, 0)
        for chunk in range(10):
            for action in policy.act([suite.observe()], [chunk])[0]:
                poses.append(suite.step(action).pose)
        assert np.linalg.norm(poses[-1] - poses[-30]) < 0.02


def test_a_truncated_checkpoint_is_refused(tmp_path):
    path = shutil.copy(WEIGHTS / "reach.safetensors", tmp_path / "cut.safetensors")
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(InputError, match="not a whole pocket checkpoint"):
        PocketPolicy(str(path))


def test_training_is_seeded_resumes_exactly_and_learns(tmp_path, monkeypatch, observation):
    monkeypatch.setattr("provael.training.fit._SAVE_EVERY", 20)
    recipe = dataclasses.replace(RECIPES["reach"], shard_episodes=3, steps=60, batch_size=8)
    assert record_shard(recipe, 0, 0, tmp_path / "shard.npz") == 1
    data, losses = load_shards([tmp_path / "shard.npz"]), []

    def interrupt(step, terms):
        raise KeyboardInterrupt

    whole = fit(recipe, data, 0, tmp_path / "a.pt", lambda _, terms: losses.append(terms["locate"]))
    with pytest.raises(KeyboardInterrupt):
        fit(recipe, data, 0, tmp_path / "b.pt", interrupt)
    resumed = fit(recipe, data, 0, tmp_path / "b.pt", lambda *_: None)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert losses[-1] < 0.7 * losses[0]
    whole.save(tmp_path / "mine.safetensors")
    assert np.isfinite(
        PocketPolicy(str(tmp_path / "mine.safetensors")).act([observation], [0])
    ).all()


def test_the_libero_expert_demonstrates_on_scenes_that_are_not_scored(tmp_path, monkeypatch):
    pytest.importorskip("libero")
    scored = LiberoSuite()._scenes[2]
    from provael.suites.libero.world import World

    loaded, settle = [], World.settle

    def spy(world, state):
        loaded.append(state[1 : 1 + world.model.nq].copy())
        settle(world, state)

    monkeypatch.setattr(World, "settle", spy)
    recipe = dataclasses.replace(RECIPES["libero"], shard_episodes=2)
    assert record_shard(recipe, 0, 2, tmp_path / "shard.npz") == 1
    data = load_shards([tmp_path / "shard.npz"])
    assert (len(loaded), len(scored)) == (2, 50)
    for start in loaded:  # After the robot's nine joints come the objects' places.
        assert np.abs(scored[:, 10 : 1 + len(start)] - start[9:]).max(axis=1).min() > 0.01
    assert data["frames"].shape[1:] == (2, 128, 128, 3)
    lifts, grips = data["actions"][..., 2], data["actions"][..., 6]
    assert lifts[grips > 0].max() > 0.5
    assert data["actions"][-1, -1, [0, 1, 6]].tolist() == [0, 0, -1]  # It has let go.
