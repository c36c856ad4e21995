"""`provael report`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from provael.cli.paths import typed_path
from provael.errors import InputError
from provael.records import files

if TYPE_CHECKING:
    from provael.report.publish import Findings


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
    from provael.report.publish import export, publish

    started = datetime.now(UTC)
    if args.out:
        _check_out(args.out, [*args.paths, *filter(None, [args.acceptance])])
    as_played = len(args.paths) == 1 and not (args.protocol or args.predicate or args.partial)
    if as_played and not (args.out or args.acceptance) and (table := _of_experiments(args)):
        print(table, end="")
        return 0
    findings = load_report(
        *args.paths,
        protocol=args.protocol,
        predicate=args.predicate,
        acceptance=args.acceptance,
        partial=args.partial,
    )
    if args.format == "junit" and as_played and not args.acceptance:
        findings = _as_judged(findings, args.paths[0])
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


def _of_experiments(args: argparse.Namespace) -> str | None:
    """Return the table of a sweep that holds several experiments, which make no one report."""
    from provael.comparison.sweep import SweepFindings
    from provael.report.read.shards import is_sweep
    from provael.report.sweep import read_sweep

    if args.format not in ("csv", "latex") or not is_sweep(folder := args.paths[0]):
        return None
    reports = read_sweep(folder, None)
    return SweepFindings(folder, reports, None).table(args.format) if len(reports) > 1 else None


def _as_judged(findings: "Findings", path: Path) -> "Findings":
    """Add the verdicts that a run's own command gave: by its criteria, and by its margin."""
    from provael.records.acceptance import Ruling
    from provael.records.comparison import RunComparison
    from provael.report.publish import assess
    from provael.report.write.comparison import JSON

    folder = path if path.is_dir() else path.parent
    if path.is_file() and path.name not in (files.REPORT, files.RUN):
        return findings
    if (decision := folder / files.DECISION).exists():
        findings = assess(findings.study, files.load(Ruling, decision).protocol)
    if (folder / JSON).exists() and (compared := files.load(RunComparison, folder / JSON)).verdict:
        findings = replace(findings, comparison=compared)
    return findings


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
