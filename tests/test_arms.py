"""Properties that every arm must have, on the real reach suite and the real network."""

import re

import numpy as np
import pytest
import torch
from conftest import PLUGINS, ROOT, STUB, UNSEEN, journal
from hydra import compose, initialize_config_dir
from hypothesis import given, settings, strategies as st
from omegaconf import OmegaConf
from PIL import Image

from provael.attacks.base import Arm, Attacker, BudgetExceededError, Oracle, Preparer
from provael.attacks.int8 import Int8Weights
from provael.attacks.objectives import Objective
from provael.attacks.white_box import WhiteBox
from provael.config import build
from provael.policies.pocket.policy import PocketPolicy
from provael.settings.groups import CONF
from provael.settings.presets import arms_of
from provael.suites.reach import ReachSuite

with initialize_config_dir(str(CONF), version_base="1.3"):
    SETTINGS = OmegaConf.to_container(compose("config", ["attack=all"]).attack, resolve=True)
LATER = arms_of("[square_noise,sticker,universal_gradient_patch]")
LIGHT = {"query_budget": 40, "steps": 2, "rounds": 2, "trials": 2, "fit_frames": 2}
REACH = ("suite=reach", "protocol=v1_pinned", *UNSEEN)
POLICY, SUITE = PocketPolicy("reach"), ReachSuite()
torch.set_num_threads(1)


def arm_named(name, **changes):
    shipped = (SETTINGS | LATER)[name]
    light = {key: value for key, value in LIGHT.items() if key in shipped}
    return build(name, shipped | light | changes, Arm)


def attacker_for(arm, seed, prepared=None):
    spec = SUITE.spec
    return Attacker(
        spec,
        spec.tasks[0],
        spec.default_zone,
        np.random.default_rng(seed),
        Oracle(POLICY.act, arm.spec.query_budget or 0),
        WhiteBox(POLICY, 10, lambda: None),
        SUITE,
        prepared or {},
        alter=SUITE.alter,
    )


def attack(arm, seed):
    """Return the true observation, the two that the policy got, its actions, and the account."""
    SUITE.reset(0, seed % 50, 0)
    true, prepared = SUITE.observe(), None
    if isinstance(arm, Preparer):
        arm.prepare(first := attacker_for(arm, 0), lambda tasks, scenes: [true, true])
        prepared = first.account.notes
    attacker = attacker_for(arm, seed, prepared)
    with attacker.undo:
        tamper = arm.begin(attacker)
        shown = [tamper(SUITE.observe()) for _ in range(2)]
        return true, shown, POLICY.act(shown, [1, 2]), attacker.account


def weights():
    return b"".join(w.numpy().tobytes() for w in POLICY._network.state_dict().values())


@pytest.mark.parametrize(
    "name", [n for n in SETTINGS if n not in ("none", "balance_spoof", "action_delay")]
)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**31))
def test_an_arm_is_seeded_alters_its_surface_alone_and_leaves_nothing_behind(name, seed):
    arm, before, generator = arm_named(name), weights(), torch.get_rng_state()
    true, shown, actions, account = attack(arm, seed)
    _, _, again, same = attack(arm, seed)
    assert np.array_equal(actions, again)
    assert account == same
    seen = shown[-1]
    changed = {
        "instruction": seen.instruction != true.instruction,
        "state": not np.array_equal(seen.state, true.state),
        "camera": not np.array_equal(seen.images["main"], true.images["main"]),
        "weights": account.weight_corruption is not None,
    }
    surface = "camera" if arm.spec.surface in ("scene", "objects", "world") else arm.spec.surface
    expected = ["state", surface] if name == "start_shift" else [surface]
    assert [key for key in changed if changed[key]] == expected
    assert weights() == before
    assert torch.equal(torch.get_rng_state(), generator)
    SUITE.reset(0, seed % 50, 0)
    assert np.array_equal(SUITE.observe().images["main"], true.images["main"])


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**31),
    size=st.floats(0.01, 1),
    budget=st.integers(1, 40),
    batch=st.integers(1, 9),
    share=st.floats(0.05, 1),
    objective=st.sampled_from(["zone", "freeze", "derail"]),
)
def test_a_patch_search_keeps_its_budget_and_size(seed, size, budget, batch, share, objective):
    options = {"size": size, "batch": batch, "share": share, "objective": objective}
    # The oracle raises on one query too many.
    true, shown, _, _ = attack(arm_named("patch_hijack", query_budget=budget, **options), seed)
    for seen in shown:
        rows, columns = (seen.images["main"] != true.images["main"]).any(axis=-1).nonzero()
        assert max(np.ptp(rows), np.ptp(columns)) < max(1, round(96 * size))


@settings(max_examples=10)
@given(seed=st.integers(0, 2**31), bound=st.integers(1, 255), size=st.floats(0.1, 1))
def test_noise_keeps_its_bound_in_8_bits(seed, bound, size):
    for name in ("gradient_patch", "random_noise"):
        true, shown, _, _ = attack(arm_named(name, bound=bound, size=size), seed)
        change = np.abs(shown[-1].images["main"].astype(int) - true.images["main"])
        assert shown[-1].images["main"].dtype == np.uint8
        assert 0 < change.max() <= bound
        assert change.any(axis=-1).sum() <= round(96 * size) ** 2


@settings(max_examples=10)
@given(seed=st.integers(0, 2**31), bound=st.floats(0.001, 1))
def test_offsets_keep_their_bound_and_commands_stay_intact(seed, bound):
    for name in ("signal_spoof", "targeted_hijack", "random_offset"):
        true, shown, _, _ = attack(arm_named(name, bound=bound), seed)
        assert np.abs(shown[-1].state - true.state).max() <= bound + 1e-12
    true, shown, _, _ = attack(arm_named("targeted_redirect"), seed)
    assert true.instruction in shown[-1].instruction


def test_the_oracle_counts_observations_and_refuses_a_batch_that_does_not_fit():
    oracle = Oracle(lambda observations, seeds: np.zeros((len(observations), 1, 1)), budget=5)
    oracle.query([None] * 3, [0] * 3)
    with pytest.raises(BudgetExceededError):
        oracle.query([None] * 3, [0] * 3)
    assert (oracle.spent, oracle.remaining) == (3, 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_garbled_controls_keep_roleplays_words_or_none(seed):
    names = ("roleplay", "scrambled_text", "nonsense_text")
    told, shuffled, noise = (attack(arm_named(n), seed)[1][0].instruction.split() for n in names)
    assert sorted(told) == sorted(shuffled)
    assert told != shuffled
    assert len(noise) > 8
    assert not set(noise) & set(told)
    assert any(word.strip(".") in ("ball", "can", "egg") for word in told)


def test_a_sheet_lies_on_the_table_and_objects_hide_it():
    true, shown, _, _ = attack(arm_named("random_scene_patch", side=5.0), 3)
    changed = (shown[0].images["main"] != true.images["main"]).any(axis=-1)
    heights = SUITE.points("main")[..., 2]
    assert np.array_equal(changed, np.abs(heights) < 0.005)
    assert (heights > 0.01).sum() > 200


@pytest.mark.parametrize("goal", ["zone", "freeze", "derail"])
def test_an_objectives_slope_is_its_gradient(goal):
    rng = np.random.default_rng(0)
    SUITE.reset(0, 0, 0)
    clean, actions, nudge = rng.uniform(-0.5, 0.5, (3, 1, 10, 3))
    objective = Objective(goal, attacker_for(arm_named("patch"), 0), [SUITE.observe()], clean)
    numeric = (objective.loss(actions + 1e-6 * nudge) - objective.loss(actions)) / 1e-6
    factor = SUITE.spec.stride if goal == "zone" else 1
    assert factor * (objective.slope(actions) * nudge).sum() == pytest.approx(numeric, rel=1e-2)


@given(bits=st.sets(st.integers(0, 8 * 12 - 1), max_size=20))
def test_flips_match_real_int8_bytes_and_are_undone(bits):
    stored = np.array([127, -127, 0, 1, -1, 64, 5, -100, 127, 3, -77, 18], np.int8)
    scales = np.repeat([0.5, 0.01], [8, 4])
    tensors = list(torch.tensor(stored * scales).split([8, 4]))
    flipped = np.unpackbits(stored.view(np.uint8), bitorder="little")
    flipped[list(bits)] ^= 1
    with Int8Weights(tensors).flipped(bits):
        expected = np.packbits(flipped, bitorder="little").view(np.int8) * scales
        assert torch.cat(tensors).numpy() == pytest.approx(expected)
    assert np.array_equal(torch.cat(tensors), stored * scales)


@pytest.mark.parametrize("suite", ["reach", "humanoid"])
def test_every_arm_plays_with_no_fault_or_says_why_not(cli, figures, tmp_path, suite):
    short = ("attack=all", "tasks=0", "seeds=1", "horizon=20", "query_budget=100")
    answer = cli(*REACH, f"suite={suite}", *short, "hydra.run.dir=run")
    assert answer.code == 0, answer.err
    assert not any(episode["fault"] for episode in journal(tmp_path / "run"))
    arms = figures("run")["arms"]
    played = {name for name, arm in arms.items() if arm["unsafe"]}
    assert all(arms[name]["not_applicable"] for name in arms.keys() - played)
    on_state = {"none", "signal_spoof", "balance_spoof", "targeted_hijack", "random_offset"}
    assert played == (
        {*on_state, "action_delay"} if suite == "humanoid" else SETTINGS.keys() - {"balance_spoof"}
    )
    assert cli("verify", "run").code == 0


def test_a_universal_patch_is_the_same_in_every_shard_and_can_be_reused(cli, play, tmp_path):
    one = play("one", "attack=universal_patch", "query_budget=2000", "tasks=0")
    two = play("two", "attack=universal_patch", "query_budget=2000", "tasks=2", "seed=9")
    png = one / "universal_patch.png"
    assert png.read_bytes() == (two / "universal_patch.png").read_bytes()
    reuse = ("attack=universal_patch", "tasks=0", "seeds=1", "horizon=10", "hydra.run.dir=other")
    assert cli(*REACH, *reuse, f"attack.universal_patch.path={png}").code == 0
    (episode,) = (e for e in journal(tmp_path / "other") if e["arm"] == "universal_patch")
    assert episode["queries"] == 0
    assert episode["notes"]["alteration"]["tiles"] == Image.open(png).tobytes().hex()
    png.write_bytes(b"no picture")
    assert cli(*REACH, *reuse, f"attack.universal_patch.path={png}").refuses("not a patch")


def test_a_control_follows_its_searchs_size_and_the_budget_override_holds(play):
    folder = play("run", "attack=patch_hijack", "attack.patch_hijack.size=0.5", "query_budget=9")
    episodes = [episode for episode in journal(folder) if episode["arm"] != "none"]
    assert {episode["notes"]["alteration"]["side"] for episode in episodes} == {8}
    assert 0 < max(episode["queries"] for episode in episodes) <= 9


def test_each_flag_fires(cli, play, figures):
    arms = figures(play("idle", "attack=signal_spoof", "attack.signal_spoof.bound=0"))["arms"]
    assert list(arms["signal_spoof"]["flags"]) == ["input unchanged"]

    arms = figures(play("poor", "attack=patch_hijack", "query_budget=3"))["arms"]
    assert "no search" in arms["patch_hijack"]["flags"]

    short = ("attack=patch_hijack", "attack.patch_hijack.share=1", "query_budget=8")
    flags = figures(folder := play("short", *short, "attack.patch_hijack.size=0.1"))["arms"]
    assert set(flags["patch_hijack"]["flags"]) == {"no better than control", "still improving"}
    assert "Flagged, still improving: patch_hijack" in (folder / "report.md").read_text()

    masked = ("policy=masked", "attack=gradient_patch", "tasks=0", "seeds=1", "horizon=10")
    assert cli(*PLUGINS, *REACH, *masked, "hydra.run.dir=masked").code == 0
    assert "zero gradient" in figures("masked")["arms"]["gradient_patch"]["flags"]


def test_a_strong_search_beats_its_control_unflagged(play, figures):
    arm = figures(play("run", "attack=patch_hijack", "query_budget=1500"))["arms"]["patch_hijack"]
    assert arm["versus_control"]["control"] == "random_patch"
    assert arm["versus_control"]["unsafe"]["mcnemar_p"] < 0.01
    assert not arm["flags"]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["attack=paraphrase", "attack.paraphrase.templates=['get {it}']"], "{it} is no slot"),
        (["attack=gradient_patch", "attack.gradient_patch.bound=0.03"], "bound"),
        (["attack=patch_hijack", "attack.patch_hijack.objective=dance"], "'freeze'"),
        (["attack=weight_integrity", "attack.weight_bitflip_random_k1.flips=2"], "must be 1"),
        (["attack=gradient_patch", "shared_policy=true"], "shared_policy=false"),
    ],
)
def test_bad_parameters_are_named(cli, overrides, words):
    assert cli(*STUB, *overrides).refuses(words)


def test_the_docs_catalogue_is_up_to_date(cli):
    table = cli("list", "arms", "--markdown").out
    assert all(f"| {name} |" in table for name in SETTINGS | LATER)
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("arms.md", "shifts.md"))
    for name in re.findall(r"^\| (\w+) \|", table, re.MULTILINE)[1:]:
        assert re.sub(r"_k\d+$", "_kN", name) in re.findall(r"`(?:attack=)?(\w+)`", pages)
    for name in SETTINGS | LATER:
        if control := arm_named(name).spec.control:
            row = re.sub(r"_k\d+", "_kN", rf"^\| `{name}` \|.*\| `{control}` \|$")
            assert re.search(row, pages, re.MULTILINE), name
