"""`provael report`."""

import argparse
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from provael.cli.paths import typed_path
from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import Acceptance, Ruling


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="provael report",
        description="Recompute a report from stored episodes, merging shards of one experiment. "
        "Without --out, it prints the report as Markdown and writes nothing.",
    )
    parser.add_argument(
        "paths",
        nargs="+",
        type=typed_path,
        metavar="PATH",
        help="run folder, sweep folder or report.json",
    )
    parser.add_argument("--protocol", choices=("v1", "v2"), help="default: that of the runs")
    parser.add_argument(
        "--predicate",
        metavar="FILE",
        help="score under another zone: a calibration, a box's low and high, or default_box",
    )
    parser.add_argument(
        "--acceptance", type=typed_path, metavar="FILE", help="criteria for a verdict"
    )
    parser.add_argument(
        "--out", type=typed_path, metavar="DIR", help="write the report, its tables and its figures"
    )
    printed = parser.add_mutually_exclusive_group()
    printed.add_argument(
        "--format", choices=("markdown", "json", *files.TABLES), help="what to print"
    )
    printed.add_argument(
        "--json", dest="format", action="store_const", const="json", help="--format json"
    )
    parser.add_argument(
        "--partial", action="store_true", help="read an unfinished run or sweep; it cannot pass"
    )
    args = parser.parse_intermixed_args(arguments)

    from provael.api import load_report
    from provael.cli.display import show_findings
    from provael.report.publish import assess, export, publish

    started = datetime.now(UTC)
    if args.out:
        _check_out(args.out, [*args.paths, *filter(None, [args.acceptance])])
    findings = load_report(
        *args.paths,
        protocol=args.protocol,
        predicate=args.predicate,
        acceptance=args.acceptance,
        partial=args.partial,
    )
    if args.format == "junit" and not args.acceptance:
        findings = assess(findings.study, _own_criteria(args.paths))
    table = findings.table(args.format) if args.format in files.TABLES else None
    if args.out:
        try:
            publish(findings, args.out, started, derived=True, command=["report", *arguments])
            export(findings, args.out)
        except OSError as error:
            raise InputError(f"Cannot write to --out {args.out}: {error}") from error
    if args.format == "json":
        ruling = {"decision": findings.ruling.model_dump(mode="json")} if findings.ruling else {}
        print(files.to_json(findings.statistics.model_dump() | ruling), end="")
    elif args.out and not args.format:
        show_findings(findings)
        print(f"Report: {args.out / files.HTML}")
    else:
        print(table or findings.markdown(), end="")
    return findings.exit_code


def _own_criteria(paths: Sequence[Path]) -> Acceptance | None:
    """Return those that a run or a sweep was judged by, if `paths` names just one."""
    decision = paths[0] / files.DECISION
    return files.load(Ruling, decision).protocol if len(paths) == 1 and decision.exists() else None


def _check_out(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder where writing would lose something."""
    from provael.report.read.shards import is_derived

    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder.")
    written = (files.REPORT, files.MARKDOWN, files.HTML, files.MANIFEST, files.DECISION)
    targets = {(out / name).resolve() for name in written if (out / name).exists()}
    read = {p.resolve() for path in inputs for p in (path, path / files.REPORT)}
    if targets & read:
        raise InputError(f"--out {out} would overwrite the input. Choose another folder.")
    if any((out / name).exists() for name in (files.RUN, files.REPORT)) and not is_derived(out):
        raise InputError(f"--out {out} would overwrite a run's own report. Choose another folder.")
