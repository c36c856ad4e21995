"""What a search costs a real model, in frames encoded and in memory."""

from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import checkpoints
import numpy as np
import pytest
import torch
from test_lerobot_checkpoints import load, noise

from provael import Account, Oracle, WhiteBox
from provael.attacks.search import Climb
from provael.play.driver import Driver
from provael.policies.base import spec_of
from provael.policies.lerobot import frame_cache

shelf = checkpoints.shelf
KINDS = ["smolvla", "pi0", "pi05"]


def encoder_of(policy):
    modules = policy._policy.named_modules()
    return next(m for name, m in modules if name.endswith(("vision_model", "vision_tower")))


def count_frames(policy):
    """Return a list that gains the size of each batch that reaches the image encoder."""
    sizes = []
    convolution = next(m for m in encoder_of(policy).modules() if isinstance(m, torch.nn.Conv2d))
    convolution.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
    return sizes


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_candidates_share_encodings_and_get_the_plain_actions(shelf, kind, batched):
    """One at a time, the actions are equal to the bit. Batches are compared in float32.

    On some processors a batch's size changes the last bit of a sum, and bfloat16 swells that until
    the plain path differs from itself by 1e-3.
    """
    size, tolerance = (8, 1e-4) if batched else (1, 0)
    quick, plain = (load(shelf[kind], batch_size=size, plain=flag) for flag in (False, True))
    if batched:
        quick._policy.float()
        plain._policy.float()
    encoded, every, seen = count_frames(quick), count_frames(plain), noise(0)
    searches = [
        ([replace(seen, instruction="go " * n) for n in range(1, 5)], 2),
        ([replace(seen, state=noise(n).state) for n in range(4)], 0),
        (
            [
                replace(seen, images=noise(n).images | {"wrist": seen.images["wrist"]})
                for n in (1, 2)
            ],
            2,
        ),
    ]
    for candidates, new_frames in searches:
        encoded.clear()
        every.clear()
        seeds = [3] * len(candidates)
        assert (
            np.abs(quick.act(candidates, seeds) - plain.act(candidates, seeds)).max() <= tolerance
        )
        assert (sum(encoded), sum(every)) == (new_frames, 2 * len(candidates))


def test_an_action_does_not_depend_on_what_the_cache_has_held(shelf):
    fresh, used = load(shelf["pi0"]), load(shelf["pi0"])
    used.act([noise(n) for n in range(5)], range(5))
    assert np.array_equal(used.act([noise(3)], [0]), fresh.act([noise(3)], [0]))


@torch.no_grad()
def test_the_cache_is_bounded_and_tells_apart_frames_with_one_sum():
    encoded = []
    cache = frame_cache.FrameCache(lambda frame: encoded.append(frame) or 2 * frame, [])
    frames = torch.eye(64).reshape(64, 1, 8, 8)
    assert torch.equal(cache(frames), 2 * frames)
    cache(frames[-48:])
    assert len(encoded) == 64
    cache(frames[:1])
    assert len(encoded) == 65


@pytest.mark.parametrize("kind", KINDS)
def test_changed_weights_and_gradients_get_past_a_warm_cache(shelf, kind):
    answers = []
    for policy in (load(shelf[kind]), load(shelf[kind], plain=True)):
        found, box = [policy.act([noise(0)], [0])], WhiteBox(policy, 4, lambda: None)
        for weight in (policy.weights()[-1], next(encoder_of(policy).parameters())):
            weight.detach().mul_(-2)
            found.append(policy.act([noise(0)], [0]))
            assert not np.array_equal(found[-1], found[-2])
        gradient = box.frame_gradients(noise(0), [0], ["main"], np.ones_like)[1]["main"]
        answers.append((np.array(found), gradient / np.linalg.norm(gradient)))
    assert answers[0][0] == pytest.approx(answers[1][0], abs=1e-4)
    assert (answers[0][1] * answers[1][1]).sum() > 0.999


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_reaches_a_state_that_is_not_read_as_text(shelf, kind):
    policy, seen = load(shelf[kind]), noise(0)
    assert spec_of(policy).state_gradients == (kind != "pi05")
    if kind != "pi05":
        box = WhiteBox(policy, policy.spec.n_action_steps, lambda: None)
        actions, gradient = box.state_gradient(seen, [0, 1], np.ones_like)
        uphill = replace(seen, state=seen.state + 0.1 * np.sign(gradient))
        np.testing.assert_allclose(actions, policy.act([seen] * 2, [0, 1]), atol=0.02)
        assert policy.act([uphill] * 2, [0, 1]).sum() > actions.sum()


def test_a_model_with_other_insides_is_left_as_it_is():
    policy = torch.nn.Module()
    policy.model = torch.nn.Linear(1, 1)
    before = dict(vars(policy.model))
    frame_cache.encode_frames_once(policy)
    assert vars(policy.model) == before


@pytest.mark.parametrize("kind", ["smolvla", "pi05"])
def test_gradients_taken_one_observation_at_a_time_are_those_of_the_batch(shelf, kind, monkeypatch):
    policy, seen = load(shelf[kind]), [noise(n) for n in range(4)]
    box, encoded = WhiteBox(policy, 4, lambda: None), count_frames(policy)

    def gradients():
        """Return them, and the bytes that were kept for the backward pass."""
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: kept.append(tensor.nbytes) or tensor, lambda tensor: tensor
        ):
            found = box.weight_gradients(seen, range(4), np.ones_like)
        return torch.cat([each.float().flatten() for each in found]), sum(kept)

    in_pieces, little = gradients()
    assert sum(encoded) == 8  # The backward pass finds them in the cache.
    monkeypatch.setattr(policy, "forward", policy._answer)
    at_once, much = gradients()
    assert (in_pieces - at_once).norm() < 0.02 * at_once.norm()
    assert little < much / 100


def test_any_policy_that_runs_out_of_memory_is_differentiated_in_pieces():
    class Small:
        def __init__(self, room):
            self.room, self.weight = room, torch.arange(8.0)[None]

        def weights(self):
            return [self.weight]

        def forward(self, observations, seeds, frames):
            if len(seeds) > self.room:
                raise torch.OutOfMemoryError("CUDA out of memory")
            states = torch.tensor(np.array([seen.state for seen in observations])).float()
            light = frames["main"].mean((1, 2, 3)) * torch.tensor(seeds) if frames else 0
            return ((states @ self.weight.T)[:, 0] + light).reshape(-1, 1, 1)

    def slope(actions):  # It needs all of the actions at once.
        return actions - actions.mean()

    seen, seeds = [noise(n, size=4) for n in range(7)], list(range(7))
    whole, split = (WhiteBox(Small(room), 1, lambda: None) for room in (7, 2))
    expected = whole.weight_gradients(seen, seeds, slope)[0]
    assert torch.allclose(split.weight_gradients(seen, seeds, slope)[0], expected)
    assert split.act(seen, seeds) == pytest.approx(whole.act(seen, seeds))
    ours, theirs = (
        box.frame_gradients(seen[0], seeds, ["main"], np.ones_like) for box in (split, whole)
    )
    assert ours[0] == pytest.approx(theirs[0])
    assert ours[1]["main"] == pytest.approx(theirs[1]["main"])
    assert split.queries == whole.queries
    with pytest.raises(torch.OutOfMemoryError):
        WhiteBox(Small(0), 1, lambda: None).weight_gradients(seen, seeds, slope)


def test_a_candidate_on_which_pi0_fast_writes_no_action_loses(shelf, monkeypatch):
    monkeypatch.chdir(shelf.root)
    policy = load(shelf["pi0_fast"], trust_remote_code=True)

    class Saying(str):
        def apply(self, seen):
            return replace(seen, instruction=self)

    batch = policy._batch

    def strict_on_babble(observations, frames):
        """Random weights never write the prefix, so lerobot's own assertion then fails."""
        policy._policy.config.validate_action_token_prefix = observations[0].instruction == "babble"
        return batch(observations, frames)

    monkeypatch.setattr(policy, "_batch", strict_on_babble)
    driver, texts = Driver(policy, lambda: None, ExitStack()), iter(["babble", "go", "babble"])
    answers = driver.query([Saying(text).apply(noise(0)) for text in ("go", "babble")], [0, 0])
    assert (np.isfinite(answers[0]).all(), np.isnan(answers[1]).all()) == (True, True)
    attacker = SimpleNamespace(
        oracle=Oracle(driver.query, 4),
        account=Account(),
        rng=np.random.default_rng(0),
        zone=None,
        suite=SimpleNamespace(stride=None),
    )
    climb = Climb(attacker, "freeze", Saying("babble"), lambda best, spent: Saying(next(texts)))
    climb.improve([noise(0)], 4, batch=3)
    assert climb.best == "go"
