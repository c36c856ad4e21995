"""Read the decision that a folder holds. JUnit, MLflow and `verify` all come here."""

import json
from pathlib import Path

from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import Acceptance, Requirements, Ruling, margin_alone, verdict_of
from provael.records.comparison import RunComparison
from provael.report.read.stored import read_manifest
from provael.scoring.verdict import owed, unfinished, with_criteria, with_margin


def stored_rulings(folder: Path) -> dict[Path, Ruling]:
    """Return the decision of a run or a sweep, or else that of each of the sweep's experiments."""
    if ruling := stored_ruling(folder):
        return {folder: ruling}
    places = sorted(folder.glob(files.EXPERIMENT.format("*")))
    return {place: ruling for place in places if (ruling := stored_ruling(place))}


def stored_ruling(folder: Path) -> Ruling | None:
    """Return a folder's one verdict: `incomplete` if one that it owes is missing, None if none is.

    Raises:
        InputError: The decision or its comparison has been edited.
    """
    claims, path = read_manifest(folder / files.REPORT), folder / files.DECISION
    if claims and not claims.package_version.endswith("+harness"):
        return None  # The reference tool's decisions have a layout of their own.
    ruling = files.load(Ruling, path) if path.exists() else None
    if ruling and ruling.verdict != (due := verdict_of(ruling.criteria)):
        raise InputError(f"{path} says {ruling.verdict}, but its criteria give {due}.")
    if ruling is None and claims and claims.acceptance_protocol:
        named = Acceptance(name=str(claims.acceptance_protocol), requirements=Requirements())
        return owed(named, None, f"{files.DECISION} is missing.")
    if ruling and ruling.version > 2:
        if ruling.comparison_digest and not stored_comparison(folder, ruling.comparison_digest):
            return with_criteria(ruling, [unfinished(f"{files.COMPARISON} is missing.")])
        return ruling
    return _with_separate_margin(folder, ruling, claims.report_digest) if claims else ruling


def stored_comparison(folder: Path, digest: str | None = None) -> RunComparison | None:
    """Read the comparison of a run, a sweep or its experiment, if there is one.

    Raises:
        InputError: It does not have this `digest`, or its verdicts are not those of its figures.
    """
    home = folder.parent if folder.match(files.EXPERIMENT.format("*")) else folder
    places = (place / files.COMPARISON for place in (folder, home))
    if (path := next(filter(Path.is_file, places), None)) is None:
        return None
    comparison = files.parse(RunComparison, content := files.read_bytes(path), path)
    if digest not in (None, files.digest_of(json.loads(content))):
        raise InputError(f"{path} has changed since {files.DECISION} was decided from it.")
    if not _is_consistent(comparison):
        raise InputError(f"{path} has been edited: its verdicts are not those of its figures.")
    return comparison


def place_in(comparison: RunComparison, digest: str) -> int | None:
    """Find a report among the later runs of a comparison."""
    places = (at for at, run in enumerate(comparison.runs) if at and run.report_digest == digest)
    return next(places, None)


def _with_separate_margin(folder: Path, ruling: Ruling | None, digest: str) -> Ruling | None:
    """Release 0.2.0 kept a margin's verdict in the comparison alone."""
    comparison = stored_comparison(folder)
    if not comparison or comparison.margin is None or not (place := place_in(comparison, digest)):
        return ruling
    ruling = ruling or Ruling(
        version=2,
        report_digest=digest,
        protocol=margin_alone(comparison.margin),
        verdict="incomplete",
        criteria=[],
        decided_at="",
    )
    return with_margin(ruling, comparison, place)


def _is_consistent(comparison: RunComparison) -> bool:
    """Whether each verdict follows from its criteria, and no row passes with too great a rise."""
    pairings = [run.versus_first for run in comparison.runs if run.versus_first]
    if (margin := comparison.margin) is None:
        return not (comparison.verdict or any(each.verdict for each in pairings))
    if comparison.improvement and comparison.improvement.shown != all(p.improved for p in pairings):
        return False
    for pairing in pairings:
        passed = {each.key for each in pairing.criteria if each.status == "pass"}
        tests = (
            t for arm, of in pairing.arms.items() for k, t in of.items() if f"{arm}:{k}" in passed
        )
        beyond = any(
            t and min(t.difference.value, t.difference.interval.low) > margin for t in tests
        )
        if beyond or pairing.verdict != verdict_of(pairing.criteria):
            return False
    return comparison.verdict == verdict_of(c for pairing in pairings for c in pairing.criteria)
