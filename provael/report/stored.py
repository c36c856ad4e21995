"""Read a stored report, and find where it contradicts itself or its manifest."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from provael.errors import InputError
from provael.records import files
from provael.records.episode import Episode
from provael.records.manifest import Seal
from provael.records.report import Report, split_report
from provael.records.row import Row
from provael.records.run import Design, differences
from provael.records.schema8 import Header, Result, Scored
from provael.records.schema9 import HeaderV2, ResultV2
from provael.report import audit
from provael.report.aggregates import aggregates
from provael.report.assembly import study_of
from provael.report.statistics import analyse


def read_stored(path: Path) -> tuple[Report, list[str]]:
    header, lines = split_report(path)
    if isinstance(header, HeaderV2):
        report, problems = _read_v2(header, lines, path)
    else:
        report, problems = _read_v1(header, lines, path)
    if seal := read_seal(path):
        problems += audit.seal_problems(report, seal)
    return report, problems


def read_seal(report_path: Path) -> Seal | None:
    manifest = report_path.with_name(files.MANIFEST)
    if report_path.name == files.REPORT and manifest.exists():
        return files.load(Seal, manifest)
    return None


def episodes_of(rows: Iterable[Row], design: Design, source: Path) -> Iterator[Episode]:
    """Recover what happened from the rows of a v2 report."""
    for index, row in enumerate(rows):
        try:
            yield ResultV2.model_validate_json(row.line).episode(design.suite.action_size)
        except ValueError as error:
            cause = files.explain(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{source}: results.{index} is not whole. {cause}") from error


def fingerprint(report: Report) -> int:
    """Equal, within one process, for reports with equal episodes."""
    return hash(tuple(row.line for row in report.rows))


def _read_v1(header: Header, lines: list[str], path: Path) -> tuple[Report, list[str]]:
    rows, problems, trajectories = [], [], _Trajectories(path)
    earlier: Counter[tuple[str, str, int]] = Counter()
    for index, line in enumerate(_drain(lines)):
        result = files.parse(Result, line, path, f"results.{index}")
        cell = (result.task, result.attack, result.seed)
        rows.append(result.row(header.schema_version, earlier[cell], trajectories.check(result)))
        earlier[cell] += 1
        problems += [
            _at(index, rows[-1], p) for p in audit.episode_problems(result, header.horizon)
        ]
    report = Report(header, rows)
    claims = audit.claim_problems(header, aggregates(rows, "v1"))
    return report, [*claims, *audit.roster_problems(report), *problems]


def _read_v2(header: HeaderV2, lines: list[str], path: Path) -> tuple[Report, list[str]]:
    """Score the stored episodes anew: all else in the file must follow from them and the design."""
    rows, design, trajectories = [], header.design, _Trajectories(path)
    for index, line in enumerate(_drain(lines)):
        result = files.parse(ResultV2, line, path, f"results.{index}")
        trajectories.check(result)
        rows.append(result.row(design.fixed_horizon))
    report = Report(header, rows)
    if design.protocol != "v2" or len({row.key for row in rows}) < len(rows):
        return report, ["it repeats an episode, or its design is not of protocol v2"]
    true = study_of(design, episodes_of(rows, design, path), path)
    problems = [
        _at(index, ours, f"is stored with {change}, which is what its steps give")
        for index, (ours, theirs) in enumerate(zip(rows, true.report.rows, strict=True))
        if ours.line != theirs.line
        for change in differences(json.loads(ours.line), json.loads(theirs.line))[:1]
    ]
    figures = analyse(true).model_dump(mode="json", exclude={"caveats"})
    claims = audit.claim_problems(header, true.report.header.model_dump() | {"statistics": figures})
    if not problems:  # Keep one copy of the episodes' text.
        report = replace(report, rows=true.report.rows)
    return report, [*claims, *audit.roster_problems(report), *problems]


class _Trajectories:
    """Refuses trajectories that are corrupt, or that would inflate past a limit or their shape."""

    def __init__(self, source: Path) -> None:
        self._source, self._index, self._size = source, -1, 0

    def check(self, result: Scored) -> bool:
        """Check the next episode's, and return whether some step has no pose."""
        self._index += 1
        if result.trajectory is None:
            return False
        self._size += result.trajectory.size
        try:
            if self._size > files.MAX_BYTES:
                raise ValueError(
                    f"with it, all come to over the limit of {files.MAX_BYTES:,} bytes"
                )
            return bool(np.isnan(result.trajectory.unpack()).any())
        except ValueError as error:
            where = f"results.{self._index}"
            raise InputError(f"{self._source}: bad trajectory in {where}: {error}.") from error


def _drain(lines: list[str]) -> Iterator[str]:
    """Yield each line, and let go of it."""
    lines.reverse()
    while lines:
        yield lines.pop()


def _at(index: int, row: Row, problem: str) -> str:
    return f"results.{index} ({row.task}, {row.attack}, seed {row.seed}) {problem}"
