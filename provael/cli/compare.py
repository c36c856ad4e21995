"""`provael compare`."""

import argparse
from datetime import datetime
from pathlib import Path

from provael.cli.paths import add_endpoint_flags, typed_path


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael compare",
        description="Test stored runs against the first, cell by cell, and rank them.",
    )
    parser.add_argument(
        "paths", nargs="+", type=typed_path, metavar="PATH", help="the baseline, then other runs"
    )
    parser.add_argument("--margin", type=float, help="give a verdict: no rate may be worse by more")
    parser.add_argument("--improves", metavar="ARM:ENDPOINT", help="and this one must be better")
    parser.add_argument(
        "--out", type=typed_path, metavar="DIR", help="default: a new one in outputs"
    )
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON alone")
    add_endpoint_flags(parser)
    args = parser.parse_intermixed_args(arguments)

    from provael.api import compare
    from provael.cli.display import show_paired
    from provael.records.files import to_json
    from provael.report.write.comparison import HTML

    now = datetime.now().astimezone()
    out = args.out or Path("outputs", f"comparison_{now:%Y-%m-%d_%H-%M-%S_%f}")
    comparison = compare(
        *args.paths,
        margin=args.margin,
        improves=args.improves,
        out=out,
        endpoint=args.endpoint,
        config_dir=args.config_dir,
    )
    if args.json:
        print(to_json(comparison.model_dump(mode="json")), end="")
    else:
        show_paired(comparison)
        print(f"Comparison: {out / HTML}")
    return comparison.exit_code
