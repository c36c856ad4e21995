"""Fit the pocket network to recorded demonstrations."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from provael.arrays import derive_rng, derive_seed
from provael.policies.pocket.network import PocketNetwork, Shape
from provael.policies.pocket.vision import STRIDE
from provael.training.recipes import Recipe

Batch = dict[str, Tensor]
Report = Callable[[int, dict[str, float]], None]
"""Told a step, and each loss's mean since the last call."""
_WARM_UP = 150
_NOISE_DRAWS = 2
_SAVE_EVERY = 250


def load_shards(paths: Sequence[Path]) -> Batch:
    """Join the shards' columns."""
    shards = [np.load(path) for path in paths]
    return {key: torch.from_numpy(np.concatenate([s[key] for s in shards])) for key in shards[0]}


class Student(nn.Module):
    """The network with its losses: the flow's, and two side losses on where objects are."""

    def __init__(self, recipe: Recipe, data: Batch) -> None:
        super().__init__()
        self.recipe = recipe
        state, actions = data["state"], data["actions"].flatten(0, 1)
        self.network = network = PocketNetwork(
            Shape(
                recipe.cameras,
                recipe.image_size,
                state.shape[1],
                actions.shape[1],
                recipe.chunk_size,
            )
        )
        network.state_mean = state.mean(0)
        # The floor keeps a value that barely varies, such as the hand's tilt, from being blown up.
        network.state_scale = state.std(0).clamp(min=0.05)
        network.action_mean, network.action_scale = actions.mean(0), actions.std(0)
        self.offset = nn.Linear(network.noisy.out_features, 6)

    def forward(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        network, names = self.network, self.recipe.names
        text = network.text([self.recipe.phrasebook.word(name, rng) for name in names])
        features = network.see(batch["frames"].float())
        context = network.condition(features, batch["state"], text[batch["target"]])
        # Every object that can be named is a label, not only the target: that grounds the words.
        where = _cell_labels(batch["pixels"], self.recipe.image_size // STRIDE)
        log_attention = network.locate(features, text).log_softmax(dim=-1)
        offset = torch.cat([batch["offset"] / 0.1, 2 * torch.tanh(batch["offset"] / 0.04)], dim=1)
        return {
            "flow": flow_loss(network, context, batch),
            "locate": 0.3
            * nn.functional.kl_div(log_attention, where, reduction="none").sum(-1).mean(),
            "offset": 0.5 * nn.functional.smooth_l1_loss(self.offset(context), offset, beta=0.1),
        }


def flow_loss(network: PocketNetwork, context: Tensor, batch: Batch) -> Tensor:
    """Score the network's denoising of the batch's chunks, on their `valid` steps."""
    clean = (batch["actions"] - network.action_mean) / network.action_scale.clamp(min=1e-6)
    clean = clean.expand(_NOISE_DRAWS, -1, -1, -1)
    # Early times matter most: late ones can read the answer off their own input.
    time = 0.8 * torch.rand(*clean.shape[:2], 1) ** 2
    noisy = torch.lerp(torch.randn_like(clean), clean, time[..., None])
    error = nn.functional.smooth_l1_loss(
        network.denoise(context, noisy, time), clean, beta=0.1, reduction="none"
    )
    counted = batch["valid"][..., None] * (network.action_scale > 0)
    return (error * counted).sum() / (_NOISE_DRAWS * counted.sum())


def _cell_labels(pixels: Tensor, side: int) -> Tensor:
    """Spread (..., 2) image positions bilinearly over side² cells, or onto the out-of-view slot."""
    in_view = (pixels.abs() <= 1).all(dim=-1, keepdim=True)
    cell = ((pixels.nan_to_num() + 1) * side / 2 - 0.5).clamp(0, side - 1)
    across, down = (1 - (cell[..., None] - torch.arange(side)).abs()).clamp(min=0).unbind(-2)
    cells = (down[..., :, None] * across[..., None, :]).flatten(-2)
    return torch.cat([cells * in_view, ~in_view], dim=-1)


def fit(
    recipe: Recipe,
    data: Batch,
    seed: int,
    snapshot: Path,
    report: Report,
    first: PocketNetwork | None = None,
) -> PocketNetwork:
    """Train for the recipe's steps, carrying on from `snapshot` if an earlier call left one."""
    torch.manual_seed(seed)
    student = Student(recipe, data)
    if first:
        student.network.load_state_dict(first.state_dict())
    optimise(student, recipe, data, seed, snapshot, report)
    return student.network.eval()


def optimise(
    student: nn.Module, recipe: Recipe, data: Batch, seed: int, snapshot: Path, report: Report
) -> None:
    """Lower the sum of the losses that `student` gives for a batch, saving snapshots on the way."""
    student.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(
        student.parameters(), betas=(0.9, 0.98), weight_decay=0.03, fused=True
    )
    start = 0
    if snapshot.exists():
        start, weights, moments = torch.load(snapshot)
        student.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    totals: dict[str, float] = {}
    for step in range(start, recipe.steps):
        rng = derive_rng("batch", seed, step)
        torch.manual_seed(derive_seed("noise", seed, step))
        rows = torch.from_numpy(rng.integers(len(data["state"]), size=recipe.batch_size))
        decay = 0.5 + 0.5 * math.cos(math.pi * step / recipe.steps)
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * min((step + 1) / _WARM_UP, decay)
        losses = student({key: column[rows] for key, column in data.items()}, rng)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(student.parameters(), 1.0)
        optimiser.step()
        totals = {name: totals.get(name, 0.0) + loss.item() for name, loss in losses.items()}
        if (step + 1) % _SAVE_EVERY == 0:
            draft = snapshot.with_suffix(".part")
            torch.save((step + 1, student.state_dict(), optimiser.state_dict()), draft)
            draft.replace(snapshot)
            report(step + 1, {name: total / _SAVE_EVERY for name, total in totals.items()})
            totals = {}
