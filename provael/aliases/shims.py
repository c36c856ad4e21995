"""The functions and classes of release 0.1.0 that have no like successor, in terms of today's."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from provael.config import WorkerOptions
from provael.play.folder import resume_or_play
from provael.play.jobs import Job
from provael.play.preparation import with_preparations
from provael.play.workers import WorkerPool
from provael.records import rows, schema9
from provael.records.episode import Episode
from provael.records.files import compact
from provael.records.manifest import ManifestClaims
from provael.records.packed import Packed
from provael.records.report import Report, split_report
from provael.records.results import result_text, row_of
from provael.records.run import Design, Settings
from provael.records.schema8 import Result
from provael.replay.planning import REPLAY_TARGET
from provael.replay.player import player_for
from provael.report import assembly
from provael.report.read.audit import manifest_problems
from provael.report.read.stored import check_report, stored_digest


class _OldConstructor(type):
    """For a class that only builds its base from the old arguments, and else stands for it."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.__mro__[1])


class Row(rows.Row, metaclass=_OldConstructor):
    def __new__(cls, *, line: str, **fields: Any) -> Any:
        nothing = Packed.of([], 3)
        episode = Episode.model_construct(actions=nothing, poses=nothing)
        fields.setdefault("episode", episode)
        return rows.Row(verbatim=line, **fields)


class Study(assembly.Study, metaclass=_OldConstructor):
    def __new__(
        cls,
        report: Report,
        sources: tuple[Path, ...],
        design: Design | None = None,
        faults: tuple[str, ...] = (),
        pictures: dict[str, str] | None = None,
    ) -> Any:
        origin: Any = design or report.header
        return assembly.Study(report.rows, origin, sources)


row_line = property(result_text)


def result_row(
    self: Result, schema: int, repeat: int, blind: bool, doubts: tuple[str, ...] = ()
) -> rows.Row:
    return replace(row_of(self, schema, repeat), blind=blind, doubts=doubts)


def result_v2_row(self: schema9.ResultV2, fixed_horizon: bool) -> rows.Row:
    as_v1 = Result.model_validate(self.model_dump(exclude={"decisions"}))
    return replace(
        row_of(as_v1, schema9.SCHEMA, self.repeat),
        episode=self.episode(len(self.decisions[0]["action"]) if self.decisions else 1),
        judged=self.judged,
        pooled=True,
        unsafe_steps=self.unsafe_steps if fixed_horizon else None,
        scene_digest=self.scene_digest,
        spent=self.spent,
        doubts=tuple(self.doubts),
        verbatim=compact(self.model_dump()),
    )


def assemble(design: Design, rows: Iterable[rows.Row], source: object) -> Report:
    return assembly.checked_study(design, rows, (Path(str(source)),)).report


def seal_problems(report: Report, seal: ManifestClaims) -> Iterator[str]:
    return manifest_problems(report.header, report.digest, seal)


def read_stored(path: Path) -> tuple[Report, list[str]]:
    study, problems = check_report(path)
    header, texts = split_report(path)
    if not isinstance(header, schema9.HeaderV2):
        return study.report, problems
    report = Report(header, study.rows)
    vars(report)["digest"] = stored_digest(header, texts)  # Today's statistics would change it.
    return report, problems


def episodes_of(rows: Iterable[rows.Row], design: Design, source: Path) -> Iterator[Episode]:
    return (row.episode for row in rows)


def fingerprint(report: Report) -> int:
    return hash(tuple(map(result_text, report.rows)))


def replayed_source(policy: Settings) -> str | None:
    return str(policy["source"]) if policy.get("_target_") == REPLAY_TARGET else None


def play_all(design: Design, jobs: Sequence[Job], crew: WorkerOptions) -> Generator[Episode]:
    return _pool(design, crew).play(jobs)


def complete(
    path: Path, design: Design, jobs: Sequence[Job], crew: WorkerOptions
) -> Generator[Episode]:
    return resume_or_play(path, jobs, _pool(design, crew))


def prepare(folder: Path, design: Design, jobs: Sequence[Job], crew: WorkerOptions) -> list[Job]:
    return with_preparations(folder, jobs, _pool(design, crew))


def _pool(design: Design, options: WorkerOptions) -> WorkerPool:
    return WorkerPool(design, options, player_for(design))
