"""`provael verify`."""

import argparse
import sys

from provael.cli.paths import typed_path

_SHOWN = 20


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael verify",
        description="Recompute a report's digest and each of its figures from its episodes.",
    )
    parser.add_argument("path", type=typed_path, help="run folder, sweep folder or report.json")
    args = parser.parse_args(arguments)

    from provael.records import files
    from provael.report.read.shards import find_shards
    from provael.report.read.verify import folder_problems, verify

    if not (args.path / files.RUN).exists():  # A sweep's, or the output of `provael compare`.
        if problems := folder_problems(args.path):
            print(f"FAILED {args.path}:", *problems, sep="\n  ", file=sys.stderr)
            return 1
        if (args.path / files.COMPARISON).exists() and not any(args.path.rglob(files.REPORT)):
            print(f"OK {args.path}: its verdicts are those of its figures")
            return 0
    failed = False
    merged = [*args.path.glob(files.REPORT), *args.path.glob(f"report-*/{files.REPORT}")]
    for shard in find_shards([args.path, *merged]):
        if problems := verify(shard):
            failed = True
            more = [f"and {len(problems) - _SHOWN} more"] if len(problems) > _SHOWN else []
            print(f"FAILED {shard}:", *problems[:_SHOWN], *more, sep="\n  ", file=sys.stderr)
        else:
            print(f"OK {shard}: the digest and every aggregate match the episodes")
    return int(failed)
