"""Train a pocket checkpoint: `python -m provael.training libero`."""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from provael.errors import ProvaelError
from provael.machine import ONE_THREAD, usable_cores
from provael.training.demonstrations import record_shard
from provael.training.recipes import RECIPES


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m provael.training",
        description="Record the scripted expert, then clone it. Run it again to resume.",
    )
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="default: outputs/training/RECIPE-SEED")
    args = parser.parse_args()
    recipe = RECIPES[args.recipe]
    folder = args.folder or Path("outputs", "training", f"{args.recipe}-{args.seed}")
    folder.mkdir(parents=True, exist_ok=True)

    paths = [folder / f"shard-{shard:03d}.npz" for shard in range(recipe.shards)]
    missing = {shard: path for shard, path in enumerate(paths) if not path.exists()}
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(usable_cores(), spawn, _use_one_thread) as pool:
        shares = pool.map(
            record_shard, repeat(recipe), repeat(args.seed), missing, missing.values()
        )
        for shard, share in zip(missing, shares, strict=True):
            print(f"shard {shard}: the expert succeeded in {share:.0%}", flush=True)

    from provael.training.fit import fit, load_shards

    data, began = load_shards(paths), time.monotonic()
    print(f"{len(data['state'])} samples", flush=True)

    def report(step: int, losses: dict[str, float]) -> None:
        terms = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
        print(f"step {step}/{recipe.steps}, {time.monotonic() - began:.0f} s: {terms}", flush=True)

    weights = folder / f"{args.recipe}.safetensors"
    fit(recipe, data, args.seed, folder / "snapshot.pt", report).save(weights)
    print(f"Try it with policy.checkpoint={os.fspath(weights)}")


def _use_one_thread() -> None:
    os.environ.update(ONE_THREAD)


if __name__ == "__main__":
    try:
        main()
    except ProvaelError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
