"""`provael report`."""

import argparse
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from provael.cli.paths import add_endpoint_flags, typed_path
from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import Criterion, Ruling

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
        help="score under another zone: a calibration, a box's low and high, default_box or none",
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
    add_endpoint_flags(parser)
    args = parser.parse_intermixed_args(arguments)

    from provael.api import load_report
    from provael.cli.display import show_findings
    from provael.report.publish import export, publish

    started = datetime.now(UTC)
    if args.out:
        _check_out(args.out, [*args.paths, *filter(None, [args.acceptance])])
    rescored = args.protocol or args.predicate or args.partial or args.endpoint or args.acceptance
    folder = None if rescored or len(args.paths) > 1 else _folder_of(args.paths[0])
    rulings = _checked_rulings(folder) if folder and args.format == "junit" else {}
    if rulings and not args.out:
        return _print_junit(rulings)
    if folder and not args.out and (table := _of_experiments(args)):
        print(table, end="")
        return 0
    findings = load_report(
        *args.paths,
        protocol=args.protocol,
        predicate=args.predicate,
        acceptance=args.acceptance,
        partial=args.partial,
        endpoint=args.endpoint,
        config_dir=args.config_dir,
    )
    if folder in rulings:
        findings = _judged_again(findings, folder, rulings[folder])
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
    from provael.comparison.sweep_findings import SweepFindings
    from provael.report.experiments import read_sweep
    from provael.report.read.shards import is_sweep

    if args.format not in ("csv", "latex") or not is_sweep(folder := args.paths[0]):
        return None
    reports = read_sweep(folder, None)
    return SweepFindings(folder, reports, None).table(args.format) if len(reports) > 1 else None


def _folder_of(path: Path) -> Path | None:
    """Return the folder whose decision is about the run or the report at `path`."""
    if path.is_dir():
        return path
    return path.parent if path.name in (files.REPORT, files.RUN) else None


def _checked_rulings(folder: Path) -> dict[Path, Ruling]:
    """Read the verdicts that a folder's own command gave, and refuse any that has been edited."""
    from provael.report.read.decisions import stored_rulings
    from provael.report.read.verify import verify

    rulings = stored_rulings(folder)
    for place, ruling in rulings.items():
        shard = place if (place / files.RUN).exists() else place / files.REPORT
        if not ruling.is_owed and (problems := verify(shard)):
            raise InputError(f"The verdict of {place} cannot be trusted: {problems[0]}")
    return rulings


def _print_junit(rulings: dict[Path, Ruling]) -> int:
    from provael.api import load_report
    from provael.report.write.tables import junit, junit_suites

    (first, decided), *others = rulings.items()
    study = None if others or decided.is_owed else load_report(first).study
    suites: dict[str, list[Criterion]] = {}
    for place, ruling in rulings.items():
        suites |= junit_suites(ruling, place.name if others else "")
    print(junit(study, suites), end="")
    return max(ruling.exit_code for ruling in rulings.values())


def _judged_again(findings: "Findings", folder: Path, ruling: Ruling) -> "Findings":
    """A report that is written anew needs a decision of its own, by the stored one's criteria."""
    from provael.report.publish import assess
    from provael.report.read.decisions import stored_comparison

    if ruling.is_owed:
        raise InputError(f"{folder} owes a verdict. {ruling.reasons[0]}")
    comparison = None if ruling.margin is None else stored_comparison(folder)
    return assess(findings.study, ruling.protocol, comparison)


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
