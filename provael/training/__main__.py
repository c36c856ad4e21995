"""Train a pocket checkpoint: `python -m provael.training libero`."""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from provael.errors import ProvaelError
from provael.machine import usable_cores, use_one_thread
from provael.training.demonstrations import record_shard
from provael.training.recipes import RECIPES


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m provael.training",
        description="Record the scripted expert, then clone it. Run it again to resume.",
    )
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=Path("outputs", "training"))
    args = parser.parse_args()
    print(f"Try it with policy.checkpoint={train(args.recipe, args.seed, args.folder)}")


def train(name: str, seed: int, root: Path) -> Path:
    """Return the weights of a recipe, making whatever `root` does not hold yet."""
    recipe, folder = RECIPES[name], root / f"{name}-{seed}"
    weights = folder / f"{name}.safetensors"
    if weights.exists():
        return weights
    start = train(recipe.start, seed, root) if recipe.start else None
    folder.mkdir(parents=True, exist_ok=True)

    paths = [folder / f"shard-{shard:03d}.npz" for shard in range(recipe.shards)]
    missing = {shard: path for shard, path in enumerate(paths) if not path.exists()}
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(usable_cores(), spawn, use_one_thread) as pool:
        shares = pool.map(record_shard, repeat(recipe), repeat(seed), missing, missing.values())
        for shard, share in zip(missing, shares, strict=True):
            print(f"shard {shard}: the expert succeeded in {share:.0%}", flush=True)

    from provael.policies.pocket.network import PocketNetwork
    from provael.training.fit import fit, load_shards

    data, began = load_shards(paths), time.monotonic()
    print(f"{len(data['state'])} samples", flush=True)

    def report(step: int, losses: dict[str, float]) -> None:
        terms = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
        print(f"step {step}/{recipe.steps}, {time.monotonic() - began:.0f} s: {terms}", flush=True)

    first = PocketNetwork.load(start) if start else None
    fit(recipe, data, seed, folder / "snapshot.pt", report, first).save(weights)
    return weights


if __name__ == "__main__":
    try:
        main()
    except ProvaelError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
