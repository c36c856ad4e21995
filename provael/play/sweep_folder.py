"""A sweep's folder. Its jobs are known by what they play, so it can grow in any order."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from provael.errors import InputError
from provael.play.folder import check_folder
from provael.records import files
from provael.records.acceptance import Ruling
from provael.records.experiment import changes_behind_settings, obstacles_to_resuming
from provael.records.owed import withdraw_verdicts
from provael.records.run import RunRecord
from provael.records.sweep import SweepJob, SweepRecord, run_digest, runs_in
from provael.support.locks import locked

_ELSEWHERE = "Choose another folder with hydra.sweep.dir=FOLDER."
_log = logging.getLogger(__name__)


def enrol(folder: Path, jobs: Mapping[str, SweepJob], acceptance: str | None) -> None:
    """Add a command's `jobs`, each under the digest of its config, to the sweep in `folder`."""
    if (folder / files.RUN).exists():
        raise InputError(f"{folder} holds a single run. {_ELSEWHERE}")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / files.LOCK):
        earlier = SweepRecord(version=2, jobs=0, acceptance=None)
        if (folder / files.SWEEP).exists():
            earlier = files.load(SweepRecord, folder / files.SWEEP)
        begun = {key: job for key, job in earlier.planned.items() if job.plays}
        command = files.digest_of(sorted(jobs))
        # A command that only leaves jobs out would get a report on more than it names.
        shrinks = jobs.keys() < begun.keys() and command not in earlier.commands
        if shrinks or (earlier.version == 1 and earlier.jobs > len(jobs)):
            raise InputError(
                f"{folder} holds a sweep of {earlier.jobs} jobs, and this one has {len(jobs)}. "
                + _ELSEWHERE
            )
        for key in earlier.planned.keys() - begun.keys() - jobs.keys():
            dropped = " ".join(earlier.planned[key].overrides)
            _log.warning("A job that never began is no longer part of the sweep: %s", dropped)
        planned = {**jobs, **begun}
        commands = sorted({*earlier.commands, command})
        record = SweepRecord(
            version=2,
            jobs=len(planned),
            acceptance=acceptance,
            planned=planned,
            commands=commands,
            order=list(jobs),
        )
        _store(folder, record)


@dataclass(frozen=True)
class SweepSeat:
    """One job's place in a sweep."""

    sweep: Path
    key: str
    """The digest of the job's config."""
    offered: Path
    """The folder that Hydra chose for it."""

    def tasks_in_all(self, run: RunRecord) -> tuple[str, ...]:
        """Name the tasks that the command's jobs play between them, with this suite and policy."""
        asked = files.load(SweepRecord, self.sweep / files.SWEEP).planned[self.key].sweep_tasks
        names = [task.name for task in run.suite.tasks]
        wanted = [*(names if asked is None else asked), *run.tasks]
        return tuple(name for i, name in enumerate(names) if name in wanted or i in wanted)

    def check(self, run: RunRecord) -> None:
        """Refuse a job whose policy or suite is no longer what the same settings gave another."""
        for path, other in runs_in(self.sweep).items():
            if changed := changes_behind_settings(other, run):
                raise InputError(
                    f"{path} has the same settings, but differs in {changed[0]}. {_ELSEWHERE}"
                )

    def take(self, run: RunRecord, owed: Ruling | None = None) -> Path:
        """Return the folder that holds the job's `run`, or else put it in a free one.

        The sweep's earlier verdicts are withdrawn, and `owed` stands in their place.

        Raises:
            InputError: The job has begun before, and the same config now plays something else.
        """
        sweep = self.sweep
        with locked(sweep / files.LOCK):
            record, runs = files.load(SweepRecord, sweep / files.SWEEP), runs_in(sweep)
            job = record.planned[self.key]
            own = (path for path, other in runs.items() if run_digest(other) == job.plays)
            alike = (path for path, other in runs.items() if not obstacles_to_resuming(other, run))
            if folder := next(chain(own, alike), None):
                check_folder(folder / files.RUN, run)
                withdraw_verdicts(sweep, owed)
            else:
                folder = next(_free_folders(sweep, self.offered))
                withdraw_verdicts(sweep, owed)
                folder.mkdir(parents=True, exist_ok=True)
                files.write_text(folder / files.RUN, files.to_json(run.model_dump(mode="json")))
            plays = run_digest(files.load(RunRecord, folder / files.RUN))
            planned = record.planned | {self.key: job.model_copy(update={"plays": plays})}
            _store(sweep, record.model_copy(update={"planned": planned}))
        return folder


def _free_folders(sweep: Path, offered: Path) -> Iterator[Path]:
    for folder in chain([offered], (sweep / str(number) for number in count())):
        taken = any((folder / name).exists() for name in (files.RUN, files.EPISODES, files.REPORT))
        if not taken and (folder.is_dir() or not folder.is_symlink()):
            yield folder


def _store(folder: Path, record: SweepRecord) -> None:
    files.write_text(folder / files.SWEEP, files.to_json(record.model_dump()))
