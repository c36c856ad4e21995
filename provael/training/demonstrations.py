"""Record the expert, in shards that can be made in any order and resumed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from provael.arrays import Floats, derive_rng
from provael.policies.pocket.frames import shrink
from provael.training.recipes import Recipe
from provael.training.teacher import Teacher

Sample = dict[str, Any]
_SAMPLE_EVERY = 4
_STEPS_AFTER_SUCCESS = 22


def record_shard(recipe: Recipe, seed: int, shard: int, path: Path) -> float:
    """Write one shard's successful demonstrations to `path`, and return the share that were."""
    teacher = recipe.teacher(shard)
    purpose = f"demonstration after {recipe.start}" if recipe.start else "demonstration"
    demonstrations = [
        _demonstrate(teacher, recipe, derive_rng(purpose, seed, shard, index))
        for index in range(recipe.shard_episodes)
    ]
    teacher.close()
    samples = [sample for samples in demonstrations for sample in samples]
    columns: Sample = {key: np.stack([sample[key] for sample in samples]) for key in samples[0]}
    draft = path.with_suffix(".part")
    with draft.open("wb") as file:
        np.savez(file, **columns)
    draft.replace(path)
    return float(np.mean([bool(samples) for samples in demonstrations]))


def _demonstrate(teacher: Teacher, recipe: Recipe, rng: np.random.Generator) -> Sequence[Sample]:
    """Play one episode with bursts of noise, and label frames with what the expert did next.

    The part of a label that follows a burst answers a state that the frame cannot show, so it is
    marked as not `valid`.
    """
    target = recipe.names.index(teacher.begin(rng))
    advice: list[Floats] = []
    disturbed, samples = [], {}
    burst_start, burst_end, push = int(rng.integers(10, 30)), 0, teacher.advise()
    next_sample, end, done = 0, recipe.horizon, False
    while (step := len(advice)) < end:
        if step == burst_start:
            burst_end = next_sample = step + int(rng.integers(2, 7))
            burst_start, push = burst_end + int(rng.integers(12, 36)), teacher.disturb(rng)
        if step == next_sample:
            next_sample += _SAMPLE_EVERY * (2 if done else 1)
            if step + 4 <= min(burst_start, end):
                samples[step] = _snapshot(teacher, recipe, target)
        advice.append(teacher.advise())
        disturbed.append(step < burst_end)
        if teacher.step(push if disturbed[-1] else advice[-1]) and not done:
            done, end = True, step + _STEPS_AFTER_SUCCESS
    if not done:
        return []
    chunk = recipe.chunk_size
    actions = np.array(advice + advice[-1:] * chunk, np.float32)
    clean = ~np.array(disturbed + [False] * chunk)
    for step, sample in samples.items():
        sample["actions"] = actions[step : step + chunk]
        sample["valid"] = np.logical_and.accumulate(clean[step : step + chunk])
    return list(samples.values())


def _snapshot(teacher: Teacher, recipe: Recipe, target: int) -> Sample:
    images, state = teacher.observe()
    landmarks = teacher.landmarks()
    pixels = np.full((len(recipe.cameras), len(recipe.names), 2), np.nan, np.float32)
    for name, point in landmarks.items():
        pixels[:, recipe.names.index(name)] = [teacher.project(c, point) for c in recipe.cameras]
    return {
        "frames": np.stack([shrink(images[c], recipe.image_size) for c in recipe.cameras]),
        "state": state.astype(np.float32),
        "target": target,
        "offset": (landmarks[recipe.names[target]] - state[:3]).astype(np.float32),
        "pixels": pixels,
    }
