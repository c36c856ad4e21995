"""Read a stored report, and find where it contradicts its episodes or its manifest."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from provael.errors import InputError
from provael.records import files
from provael.records.episode import Episode
from provael.records.manifest import ManifestClaims
from provael.records.report import Report, report_digest, split_report
from provael.records.results import result_of, result_text, row_of
from provael.records.rows import Row
from provael.records.schema8 import Header, Result, digested
from provael.records.schema9 import HeaderV2, ResultV2
from provael.report.assembly import Study, study_of
from provael.report.read import audit
from provael.scoring.aggregates import aggregates

Stored = TypeVar("Stored", Result, ResultV2)


def check_report(path: Path, journal: Callable[[], Study] | None = None) -> tuple[Study, list[str]]:
    """Return the study that the report at `path` is about, and each problem with the report.

    Episodes are scored once, from the `journal` if there is one, and all that the file stores must
    follow from them. Only a bare report of schemas 1 to 8 has no design to score them by.
    """
    header, texts = split_report(path)
    if journal:
        study = journal()
    elif isinstance(header, HeaderV2):
        study = study_of(header.design, _episodes(header, texts, path), path)
    else:
        return _check_bare(header, texts, path)
    problems = list(_result_problems(header, texts, study.report, path))
    if problems and journal:
        problems.insert(0, f"its episodes are not those of {files.EPISODES}")
    claims = audit.claim_problems(header, study.report.header.model_dump())
    problems += _manifest_problems(header, stored_digest(header, texts), path)
    return study, [*claims, *audit.roster_problems(study.report), *problems]


def stored_digest(header: Header | HeaderV2, texts: list[str]) -> str:
    """Digest a report as its file has it, without the fields that later releases have added."""
    fields = (
        header.digested() if isinstance(header, Header) else header.model_dump(exclude_unset=True)
    )
    return report_digest(fields, texts)


def read_manifest(report_path: Path) -> ManifestClaims | None:
    """Read the manifest beside a report, if there is one."""
    manifest = report_path.with_name(files.MANIFEST)
    if report_path.name == files.REPORT and manifest.exists():
        return files.load(ManifestClaims, manifest)
    return None


def _check_bare(header: Header, texts: list[str], path: Path) -> tuple[Study, list[str]]:
    rows, problems = [], []
    earlier: Counter[tuple[str, str, int]] = Counter()
    for index, result in _parse_all(Result, texts, path):
        cell = (result.task, result.attack, result.seed)
        if len({len(decision["action"]) for decision in result.decisions}) > 1:
            raise InputError(f"{path}: the actions of results.{index} differ in length.")
        rows.append(row := row_of(result, header.schema_version, earlier[cell]))
        earlier[cell] += 1
        problems += [_at(index, row, p) for p in audit.episode_problems(result, header.horizon)]
        texts[index] = ""  # The row has its own copy.
    defence = manifest.defense if (manifest := read_manifest(path)) else None
    study = Study(rows, header, (path,), str(defence) if defence else None)
    claims = audit.claim_problems(header, aggregates(rows, "v1"))
    problems += _manifest_problems(header, study.report.digest, path)
    return study, [*claims, *audit.roster_problems(study.report), *problems]


def _result_problems(
    header: Header | HeaderV2, texts: list[str], true: Report, path: Path
) -> Iterator[str]:
    """Compare each stored episode with the true one. Leave in `texts` what the digest reads."""
    rows, model = true.rows, Result if isinstance(header, Header) else ResultV2
    # An honest episode's text differs too, if another release wrote it or a tool saved it again.
    unlike = [i for i, row in enumerate(rows[: len(texts)]) if texts[i] != result_text(row)]
    if len(texts) != (distinct := len({row.key for row in rows})):
        yield f"it lists {len(texts)} episodes, where there are {distinct}"
    elif not unlike:
        true.take_digest(texts)
    for index in unlike:
        result = files.parse(model, texts[index], path, f"results.{index}")
        stored, row = digested(result, header.schema_version), rows[index]
        texts[index] = files.compact(stored)
        if problem := next(audit.contradictions(stored, result_of(row).model_dump()), None):
            yield _at(index, row, f"is wrong: {problem}")


def _manifest_problems(header: Header | HeaderV2, digest: str, path: Path) -> list[str]:
    claims = read_manifest(path)
    return list(audit.manifest_problems(header, digest, claims)) if claims else []


def _episodes(header: HeaderV2, texts: list[str], path: Path) -> Iterator[Episode]:
    for index, result in _parse_all(ResultV2, texts, path):
        try:
            yield result.episode(header.design.suite.action_size)
        except ValueError as error:
            cause = files.explain(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{path}: results.{index} is not whole. {cause}") from error


def _parse_all(model: type[Stored], texts: list[str], path: Path) -> Iterator[tuple[int, Stored]]:
    """Yield each episode with its index. Refuse a trajectory that is corrupt or too large."""
    size, limit = 0, files.MAX_BYTES
    for index, text in enumerate(texts):
        result = files.parse(model, text, path, f"results.{index}")
        if result.trajectory:
            try:
                if (size := size + result.trajectory.size) > limit:
                    raise ValueError(f"with it, all come to over the limit of {limit:,} bytes")
                result.trajectory.unpack()
            except ValueError as error:
                raise InputError(f"{path}: bad trajectory in results.{index}: {error}.") from error
        yield index, result


def _at(index: int, row: Row, problem: str) -> str:
    return f"results.{index} ({row.task}, {row.attack}, seed {row.seed}) {problem}"
