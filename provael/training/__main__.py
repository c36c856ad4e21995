"""Train or fine-tune a pocket checkpoint: `python -m provael.training libero`."""

import argparse
import logging
import multiprocessing
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from provael.errors import ProvaelError
from provael.support.machine import usable_cores, use_one_thread
from provael.training.demonstrations import record_shard
from provael.training.recipes import RECIPES, FineTuning


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m provael.training",
        description="Record the scripted expert, then clone it. With --data, fine-tune a "
        "checkpoint on exported data sets instead. Run it again to resume.",
    )
    parser.add_argument("recipe", choices=RECIPES, help="a suite, or a stage of its training")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=Path("outputs", "training"))
    tuning = parser.add_argument_group("fine-tuning")
    tuning.add_argument("--data", type=Path, nargs="+", action="extend", metavar="DIR")
    tuning.add_argument("--from", dest="start", metavar="CHECKPOINT", help="default: the suite's")
    tuning.add_argument("--out", type=Path, metavar="FILE", help="default: a new one in --folder")
    tuning.add_argument("--steps", type=int, help=f"default: {FineTuning.steps}")
    args = parser.parse_args(argv)
    if args.steps is not None and args.steps < 1:
        parser.error("--steps must be at least 1")
    if args.data:
        from provael.training.fine_tune import fine_tune

        settings = FineTuning(args.seed, args.steps or FineTuning.steps)
        start = args.recipe if args.start is None else args.start
        folders, out = [each.expanduser() for each in args.data], args.out and args.out.expanduser()
        report = _reporter(settings.steps)
        weights = fine_tune(args.recipe, start, folders, settings, args.folder, out, report)
    elif (args.start, args.out, args.steps) != (None, None, None):
        parser.error("--from, --out and --steps are for fine-tuning, which needs --data")
    else:
        weights = train(args.recipe, args.seed, args.folder)
    print(f"Try it with policy.checkpoint={weights}")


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

    data = load_shards(paths)
    print(f"{len(data['state'])} samples", flush=True)
    first = PocketNetwork.load(start) if start else None
    fit(recipe, data, seed, folder / "snapshot.pt", _reporter(recipe.steps), first).save(weights)
    return weights


def _reporter(steps: int) -> Callable[[int, dict[str, float]], None]:
    began = time.monotonic()

    def report(step: int, losses: dict[str, float]) -> None:
        terms = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
        print(f"step {step}/{steps}, {time.monotonic() - began:.0f} s: {terms}", flush=True)

    return report


if __name__ == "__main__":
    logging.basicConfig(format="warning: %(message)s")
    try:
        main()
    except ProvaelError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
