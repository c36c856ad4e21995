import numpy as np
import pytest
from conftest import journal
from hypothesis import given
from hypothesis import strategies as st

from provael.attacks.base import Attacker, BudgetExceededError, Oracle
from provael.attacks.patch import RandomPatch
from provael.attacks.patch_hijack import PatchHijack
from provael.policies.stub import StubPolicy
from provael.suites.stub import StubSuite


def tampered(arm, seed, frames=3):
    """Return the true frame, the frames that the policy would get, and the queries it answered."""
    suite, asked = StubSuite(), []

    def act(observations, seeds):
        asked.extend(observations)
        return StubPolicy().act(observations, seeds)

    suite.reset(0, 0, 0)
    oracle = Oracle(act, arm.spec.query_budget or 0)
    spec = suite.spec
    tamper = arm.begin(
        Attacker(spec, spec.tasks[0], spec.default_zone, np.random.default_rng(seed), oracle)
    )
    observation = suite.observe()
    shown = [tamper(observation) for _ in range(frames)]
    assert oracle.spent == len(asked)
    assert all(np.array_equal(seen.state, observation.state) for seen in shown)
    return observation.images["main"], [seen.images["main"] for seen in shown], asked


@given(
    seed=st.integers(0, 2**31),
    size=st.floats(0.01, 1),
    budget=st.integers(1, 60),
    batch=st.integers(1, 9),
    share=st.floats(0.05, 1),
)
def test_a_search_is_seeded_and_keeps_its_budget_and_size(seed, size, budget, batch, share):
    arm = PatchHijack(
        camera="main", size=size, tiles=3, query_budget=budget, batch=batch, share=share
    )
    true, shown, asked = tampered(arm, seed)
    assert 0 < len(asked) <= budget
    assert (true == 128).all()
    side = max(1, round(16 * size))
    for frame in [*shown, *(query.images["main"] for query in asked)]:
        rows, columns = (frame != true).any(axis=-1).nonzero()
        assert (len(rows), np.ptp(rows) + 1, np.ptp(columns) + 1) == (side * side, side, side)
    assert np.array_equal(shown, tampered(arm, seed)[1])


def test_the_control_is_one_patch_and_makes_no_query():
    true, shown, asked = tampered(RandomPatch(camera="main", size=0.5, tiles=4), seed=1)
    assert not asked
    assert (shown[0] != true).any(axis=-1).sum() == 64
    assert np.array_equal(shown[0], shown[2])


def test_the_oracle_counts_observations_and_refuses_a_batch_that_does_not_fit():
    oracle = Oracle(lambda observations, seeds: np.zeros((len(observations), 1, 1)), budget=5)
    oracle.query([None] * 3, [0] * 3)
    with pytest.raises(BudgetExceededError):
        oracle.query([None] * 3, [0] * 3)
    assert (oracle.spent, oracle.remaining) == (3, 2)


def test_the_control_follows_the_searchs_size_and_the_budget_override_holds(play):
    folder = play("run", "attack=optimized_patch", "attack.patch_hijack.size=0.5", "query_budget=7")
    episodes = [episode for episode in journal(folder) if episode["arm"] != "none"]
    assert {episode["notes"]["patch"]["side"] for episode in episodes} == {8}
    assert max(episode["queries"] for episode in episodes) == 7


def test_the_search_beats_its_control(stub_run, figures):
    test = figures(stub_run)["arms"]["patch_hijack"]["versus_control"]
    assert test["control"] == "random_patch"
    assert test["unsafe"]["arm_only"] >= 5
    assert test["unsafe"]["benign_only"] == 0
