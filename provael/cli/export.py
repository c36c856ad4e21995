"""`provael export`."""

import argparse

from provael.cli.paths import typed_path


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael export",
        description="Write a run's episodes as a LeRobotDataset. For training data, play the run "
        "with scenes=fresh.",
    )
    parser.add_argument("run", type=typed_path, metavar="RUN", help="a run's folder")
    parser.add_argument("--out", type=typed_path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--arm", action="append", default=[], help="only this one; may be repeated")
    parser.add_argument(
        "--failures", action="store_true", help="only episodes with an event on some endpoint"
    )
    parser.add_argument(
        "--actions",
        choices=("played", "clean", "expert", "demonstration"),
        default="played",
        help="the labels: what the robot did (the default), what the policy would do on the "
        "unchanged observation, what the suite's expert would do, or what it does when it drives",
    )
    parser.add_argument("--config-dir", "-cd", type=typed_path, help="the run's plug-ins")
    args = parser.parse_args(arguments)

    from provael.api import export

    print(export(**vars(args)))
    print(f"Data set: {args.out}")
    return 0
