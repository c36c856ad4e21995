"""`provael log`."""

import argparse

from provael.cli.paths import typed_path
from provael.errors import RunError


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael log", description="Log a finished run or sweep to MLflow, unless it is there."
    )
    parser.add_argument("path", type=typed_path, help="run folder or sweep folder")
    parser.add_argument("--uri", help="default: MLFLOW_TRACKING_URI, or else outputs/mlflow.db")
    parser.add_argument("--experiment", help="default: MLFLOW_EXPERIMENT_NAME, or else provael")
    args = parser.parse_args(arguments)

    from provael.config import Tracking
    from provael.report.experiments import read_sweep
    from provael.report.publish import assess
    from provael.report.read.shards import find_shards, is_sweep
    from provael.report.read.sources import read_shard
    from provael.tracking import default_experiment, log_run, log_sweep

    settings = Tracking(
        enabled=True, uri=args.uri, experiment=args.experiment or default_experiment()
    )
    for shard in find_shards([args.path]):
        folder = shard if shard.is_dir() else shard.parent
        if not (logged := log_run(settings, assess(read_shard(shard), None), folder)):
            raise RunError(f"{shard} is not logged.")
        print(f"MLflow: {logged}")
    if is_sweep(args.path):
        if not (logged := log_sweep(settings, read_sweep(args.path, None), args.path)):
            raise RunError(f"{args.path} is not logged.")
        print(f"MLflow: {logged}")
    return 0
