"""What a search costs a full-size model with random weights.

    python benchmarks/searches.py time [CHECKPOINT]   # CPU seconds a query, by default of SmolVLA
    python benchmarks/searches.py memory [FRAMES]     # the peak of gradients, on the meta device

The baseline of `time` is the checkout that `PROVAEL_BASELINE` names, or else `policy.plain=true`.
"""

import contextlib
import itertools
import math
import multiprocessing
import os
import sys
import tempfile
import time
import weakref
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
import torch
import torch.fx.experimental._config
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CAMERAS = {"main": "observation.images.image", "wrist": "observation.images.image2"}
BACKBONE = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
STEPS, BATCH, POLICY_BATCH, FIT_FRAMES, GIB = 10, 4, 8, 16, 1 << 30
REPEATS = 3


def build(kind: str, device: str, **options: Any) -> tuple[Any, Any, Any]:
    """Return a policy for LIBERO with lerobot's default sizes, and its two processors."""
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies import factory

    inputs = dict.fromkeys(CAMERAS.values(), PolicyFeature(FeatureType.VISUAL, (3, 256, 256)))
    inputs["observation.state"] = PolicyFeature(FeatureType.STATE, (8,))
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (7,))}
    config = factory.make_policy_config(
        kind, input_features=inputs, output_features=outputs, device="cpu", **options
    )
    values = {"mean": 0.0, "std": 0.3, "q01": -1.0, "q99": 1.0}
    stats = {
        key: {name: torch.full((size,), value) for name, value in values.items()}
        for key, size in (("observation.state", 8), ("action", 7))
    }
    processors = factory.make_pre_post_processors(config, dataset_stats=stats)
    config.device = device
    torch.manual_seed(0)
    with torch.device(device), contextlib.redirect_stdout(None):
        return factory.get_policy_class(kind)(config), *processors


def observation(seed: int) -> Any:
    from provael import Observation

    rng = np.random.default_rng(seed)
    frames = {camera: rng.integers(256, size=(256, 256, 3), dtype="u1") for camera in CAMERAS}
    return Observation(frames, rng.normal(0, 0.3, 8), "pick up the milk and place it in the basket")


@cache
def load(folder: str, side: str) -> Any:
    baseline = os.environ.get("PROVAEL_BASELINE")
    if side == "baseline" and baseline:
        sys.path.insert(0, baseline)
    from provael.policies.lerobot.policy import LerobotPolicy

    torch.set_num_threads(1)
    options = {"plain": True} if side == "baseline" and not baseline else {}
    return LerobotPolicy(folder, n_action_steps=STEPS, device="cpu", **options)


def search(folder: str, side: str, surface: str, seed: int) -> tuple[float, Any]:
    """Time one batch of candidates, on frames that the policy has not yet seen."""
    policy, seen = load(folder, side), observation(seed)
    others = [observation(100 * seed + n) for n in range(1, BATCH + 1)]
    candidates = {
        "text": [replace(seen, instruction=seen.instruction + " now" * n) for n in range(BATCH)],
        "state": [replace(seen, state=other.state) for other in others],
        "main camera": [
            replace(seen, images=seen.images | {"main": o.images["main"]}) for o in others
        ],
    }[surface]
    began = time.process_time()
    actions = policy.act(candidates, [seed] * BATCH)
    return (time.process_time() - began) / BATCH, actions


def time_searches(folder: str | None = None) -> None:
    """The two sides take turns, each in a process of its own, and each keeps its best time."""
    with contextlib.ExitStack() as stack:
        if folder is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            for part in build("smolvla", "cpu"):
                part.save_pretrained(folder)
        spawn = multiprocessing.get_context("spawn")
        pools = {
            s: stack.enter_context(ProcessPoolExecutor(1, spawn)) for s in ("baseline", "ours")
        }
        seeds = itertools.count(1)
        for surface in ("text", "state", "main camera"):
            before, after, gap = math.inf, math.inf, 0.0
            for seed in itertools.islice(seeds, REPEATS):
                (their_time, theirs), (our_time, ours) = (
                    pool.submit(search, folder, side, surface, seed).result()
                    for side, pool in pools.items()
                )
                before, after = min(before, their_time), min(after, our_time)
                gap = max(gap, np.abs(ours - theirs).max())
            print(
                f"{surface}: {before:.1f} s a query, now {after:.1f} s, {before / after:.2f} times "
                f"as fast. Actions differ by at most {gap:.1e}.",
                flush=True,
            )


class Peak(TorchDispatchMode):
    """Counts the most bytes that tensors made on the meta device hold at one time."""

    def __init__(self, weights: list[torch.Tensor]) -> None:
        super().__init__()
        self._live: set[int] = set()
        self._held = self.most = 0
        self._count(weights)

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            return True  # Asked whether a mask keeps all of a frame, which it does.
        to_cpu = (kwargs or {}).get("device") == torch.device("cpu")
        if function is torch.ops.aten._to_copy.default and args[0].is_meta and to_cpu:
            return torch.zeros(args[0].shape)  # A frame's gradient.
        result = function(*args, **(kwargs or {}))
        self._count(tree_leaves(result))
        return result

    def _count(self, values: list[Any]) -> None:
        for value in values:
            if isinstance(value, torch.Tensor) and value.is_meta:
                storage = value.untyped_storage()
                if id(storage) not in self._live:
                    self._live.add(id(storage))
                    self._held += storage.nbytes()
                    weakref.finalize(storage, self._forget, id(storage), storage.nbytes())
        self.most = max(self.most, self._held)

    def _forget(self, storage: int, size: int) -> None:
        self._live.remove(storage)
        self._held -= size


def count_memory(kind: str, frames: int, **options: Any) -> None:
    """Meta tensors hold no values, so this takes the plain path, and feeds the loss zeros."""
    from lerobot.processor import DeviceProcessorStep

    from provael.attacks import white_box
    from provael.play.hardware import GRADIENTS_ALLOWANCE
    from provael.policies.lerobot import policy as adapter
    from provael.policies.lerobot.checkpoint import Checkpoint

    network, preprocess, postprocess = build(kind, "meta", **options)
    network.eval().requires_grad_(False).config.device = "cpu"
    postprocess.steps = postprocess.steps[:-1]  # The last one moves to the CPU.
    preprocess.steps = [*preprocess.steps, DeviceProcessorStep()]
    preprocess.steps[-1].tensor_device = torch.device("meta")
    loaded = Checkpoint(network, preprocess, postprocess, None, "", "")
    with mock.patch.object(adapter, "load", return_value=loaded):
        policy = adapter.LerobotPolicy(kind, n_action_steps=STEPS, device="meta", plain=True)
    seen, seeds = [observation(n) for n in range(FIT_FRAMES)], list(range(FIT_FRAMES))
    box, weights = white_box.WhiteBox(policy, STEPS, lambda: None), list(network.parameters())
    with (
        mock.patch.object(white_box, "_array", lambda tensor: np.zeros(tensor.shape, "f4")),
        mock.patch("torch.autocast", return_value=contextlib.nullcontext()),
        torch.fx.experimental._config.patch(meta_nonzero_assume_all_nonzero=True),
    ):
        with Peak(weights) as probe:
            box.act(seen[:1], seeds[:1])
        last_round = [torch.empty_like(weight) for weight in box.weights]
        with Peak([*weights, *last_round]) as bits:
            box.act(seen[:POLICY_BATCH], seeds[:POLICY_BATCH])
            box.weight_gradients(seen[:frames], seeds[:frames], np.ones_like)
        with Peak(weights) as pixels:
            box.frame_gradients(seen[0], seeds[:1], list(CAMERAS), np.ones_like)
    print(
        f"{kind}: the probe takes {probe.most / GIB:.1f} GiB, so "
        f"{GRADIENTS_ALLOWANCE * probe.most / GIB:.1f} are allowed. A round of the bit search on "
        f"{frames} frames takes {bits.most / GIB:.1f}, and gradient_patch {pixels.most / GIB:.1f}.",
        flush=True,
    )


if __name__ == "__main__":
    part, *rest = sys.argv[1:] or ["time"]
    if part == "memory":
        frames = int(rest[0]) if rest else FIT_FRAMES
        count_memory("smolvla", frames)
        # PaliGemma's tokenizer is gated, and any other pads to the same length.
        count_memory("pi05", frames, dtype=torch.bfloat16, text_tokenizer_name=BACKBONE)
    else:
        time_searches(*rest)
