"""Check stored files against each other: the digest, each aggregate, the journal, the decision."""

from datetime import datetime
from pathlib import Path

from provael.records import files
from provael.records.acceptance import Ruling
from provael.records.manifest import ManifestClaims
from provael.records.report import Report
from provael.report.read.sources import inspect
from provael.report.read.stored import read_manifest
from provael.scoring.verdict import decide


def verify(shard: Path) -> list[str]:
    """Return what is wrong with one of `find_shards`' answers. Nothing, if it is intact."""
    path = shard / files.REPORT if shard.is_dir() else shard
    study, problems = inspect(shard)
    if (claims := read_manifest(path)) is None:
        return [*problems, f"the digest needs {files.REPORT} with its {files.MANIFEST} beside it"]
    if study.report.header.is_ours:  # The reference tool's decisions have a layout of their own.
        problems += _decision_problems(path.with_name(files.DECISION), study.report, claims)
    return problems


def _decision_problems(path: Path, report: Report, claims: ManifestClaims) -> list[str]:
    verdict = "incomplete"
    if path.exists():
        stored = files.load(Ruling, path)
        if stored.report_digest != claims.report_digest:
            return [f"{files.DECISION} is about another report, {stored.report_digest}"]
        if stored.version == 1 and not claims.package_version.startswith("0.1."):
            return [
                f"{files.DECISION} claims rules older than {claims.package_version}, which made it"
            ]
        then = datetime.fromisoformat(stored.decided_at)
        verdict = decide(stored.protocol, report, then, stored.version).verdict
        if stored.verdict != verdict:
            return [f"{files.DECISION} says {stored.verdict}, but its criteria give {verdict}"]
    if claims.release_verdict != verdict:
        return [
            f"the manifest's verdict is {claims.release_verdict}, but the decision's is {verdict}"
        ]
    return []
