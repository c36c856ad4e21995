"""`sweep.json`: which jobs a sweep has, so that no report of it can miss one."""

from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from provael.records import files
from provael.records.files import Record
from provael.records.run import RunRecord


class SweepJob(Record):
    overrides: list[str]
    plays: str | None = None
    """The `run_digest` of the job's `run.json`, in whichever folder. None until it has begun."""
    sweep_tasks: list[JsonValue] | None = None
    """The tasks, as typed, of all its command's jobs that have its suite and policy. One
    calibration serves them. None for all of the suite's."""


class SweepRecord(Record):
    version: Literal[1, 2] = 1
    jobs: int
    """How many there are, which is all that version 1 knows of them."""
    acceptance: str | None
    planned: dict[str, SweepJob] = {}
    """Each job, by the digest of its config."""
    commands: list[str] = []
    """For each command that was given, the digest of its set of jobs."""
    order: list[str] = []
    """The last command's jobs, in its order. The others are held against the first."""

    def places(self, folder: Path) -> dict[Path, int]:
        """Give the folder of each of the last command's jobs its place in that command."""
        plays = [self.planned[key].plays for key in self.order]
        digests = {path: run_digest(run) for path, run in runs_in(folder).items()}
        return {path: plays.index(digest) for path, digest in digests.items() if digest in plays}

    def absent_jobs(self, folder: Path) -> list[str]:
        """Describe each job that has no run under the sweep's `folder`."""
        runs = runs_in(folder)
        found = {run_digest(run) for run in runs.values()}
        if self.version > 1:
            return [" ".join(j.overrides) for j in self.planned.values() if j.plays not in found]
        numbers = [str(number) for number in range(self.jobs)]
        failed = [f"number {path.parent.name}" for path in folder.glob(f"*/{files.FAILURE}")]
        lacking = [f"number {number}" for number in numbers if folder / number not in runs]
        return sorted({*failed, *(lacking if len(found) < self.jobs else ())})


def runs_in(folder: Path) -> dict[Path, RunRecord]:
    """Read the `run.json` of each folder under `folder`, at any depth."""
    found = (parent for parent, _, names in files.walk(folder) if files.RUN in names)
    return {parent: files.load(RunRecord, parent / files.RUN) for parent in found}


def run_digest(run: RunRecord) -> str:
    """Hash a `run.json` that was read, by what the file holds."""
    return files.digest_of(run.model_dump(mode="json", exclude_unset=True))


class Failure(Record):
    """Why a job failed. It is handed back through the sweep's folder, which every host sees."""

    version: Literal[1] = 1
    exit_code: int
    message: str
