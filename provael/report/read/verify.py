"""Check stored files against each other: the digest, each aggregate, the journal, the decision."""

from datetime import datetime
from pathlib import Path

from provael.errors import InputError
from provael.records import files
from provael.records.acceptance import RULES, Ruling
from provael.records.manifest import ManifestClaims
from provael.records.report import Report
from provael.report.read.decisions import place_in, stored_comparison, stored_ruling
from provael.report.read.sources import inspect
from provael.report.read.stored import read_manifest
from provael.scoring.verdict import decide, with_margin


def verify(shard: Path) -> list[str]:
    """Return what is wrong with one of `find_shards`' answers. Nothing, if it is intact."""
    path = shard / files.REPORT if shard.is_dir() else shard
    if shard.is_dir() and (problems := folder_problems(shard)):
        return problems
    study, problems = inspect(shard)
    if (claims := read_manifest(path)) is None:
        return [*problems, f"the digest needs {files.REPORT} with its {files.MANIFEST} beside it"]
    if study.report.header.is_ours:  # The reference tool's decisions have a layout of their own.
        problems += decision_problems(path.parent, study.report, claims)
    return problems


def decision_problems(folder: Path, report: Report, claims: ManifestClaims) -> list[str]:
    """Judge the report again as its decision says it was, and describe any other outcome."""
    if problems := folder_problems(folder):
        return problems
    verdict, version = "incomplete", claims.package_version
    if (folder / files.DECISION).exists():
        stored = files.load(Ruling, folder / files.DECISION)
        if stored.report_digest != claims.report_digest:
            return [f"{files.DECISION} is about another report, {stored.report_digest}"]
        if stored.version < RULES and not version.startswith(f"0.{stored.version}."):
            return [f"{files.DECISION} claims rules older than {version}, which made it"]
        then = datetime.fromisoformat(stored.decided_at)
        ruling = decide(stored.protocol, report, then, stored.version)
        if stored.margin is not None and (comparison := stored_comparison(folder)):
            place = place_in(comparison, claims.report_digest) or len(comparison.runs) - 1
            ruling = with_margin(ruling, comparison, place)
        if stored.verdict != (verdict := ruling.verdict):
            return [f"{files.DECISION} says {stored.verdict}, but its criteria give {verdict}"]
    if claims.release_verdict != verdict:
        return [
            f"the manifest's verdict is {claims.release_verdict}, but the decision's is {verdict}"
        ]
    return []


def folder_problems(folder: Path) -> list[str]:
    """Describe a verdict that a folder owes, or a comparison in it that has been edited."""
    try:
        ruling, _ = stored_ruling(folder), stored_comparison(folder)
    except InputError as error:
        return [str(error)]
    return ruling.reasons[:1] if ruling and ruling.is_owed else []
