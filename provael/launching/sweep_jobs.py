"""What a sweep does before and after its jobs: record them, gather their failures, and merge."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from omegaconf import DictConfig, OmegaConf

from provael.compose import plain_errors
from provael.config import Tracking
from provael.errors import InputError, ProvaelError, RunError, resume_hint
from provael.launching.grid import checked_jobs
from provael.launching.job import Show
from provael.play.sweep_folder import enrol
from provael.records import files
from provael.records.acceptance import load_acceptance
from provael.records.sweep import Failure
from provael.report.write.provenance import without_credentials
from provael.tracking.logbook import Logbook, Logbooks

if TYPE_CHECKING:
    from provael.comparison.sweep_findings import SweepFindings

HYDRAS_RECORD = "multirun.yaml"


class Footprint(contextlib.AbstractContextManager["Footprint"]):
    """How a folder was before a command. Its block ends by removing the new, empty folders."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._made = folder, time.time()
        self._new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
        self._children = set(folder.glob("*"))
        self._runs = set(folder.rglob(files.RUN)) if (folder / files.SWEEP).exists() else set()
        kept = (folder / name for name in (files.SWEEP, HYDRAS_RECORD, files.LOCK))
        self._files = {path: path.read_bytes() if path.is_file() else None for path in kept}

    def has_played(self) -> bool:
        """Whether any job of a sweep has begun, or gone on, since the command did."""
        paths = (path for name in (files.RUN, files.EPISODES) for path in self._folder.rglob(name))
        return any(path.stat().st_mtime >= self._made for path in paths)

    def undo_sweep(self) -> None:
        """Put a sweep's own files back as they were, unless a new job has begun."""
        if set(self._folder.rglob(files.RUN)) <= self._runs:
            for path, content in self._files.items():
                with contextlib.suppress(OSError):
                    path.unlink() if content is None else path.write_bytes(content)

    def remove_empty_folders(self) -> None:
        """Hydra makes each job's folder before the job is checked."""
        for path in (*set(self._folder.glob("*")) - self._children, *self._new_folders):
            with contextlib.suppress(OSError):
                path.rmdir()

    def __exit__(self, *exception: object) -> None:
        self.remove_empty_folders()


class Sweep:
    """The sweep that the config `master` describes. Making one checks it, and writes nothing."""

    def __init__(self, master: DictConfig, folder: Path, logbooks: Logbooks) -> None:
        with plain_errors("config"):
            self.started, self.jobs = datetime.now(UTC), checked_jobs(master)
        self._master, self.folder, self._logbooks = master, folder, logbooks
        self._acceptance = None if master.acceptance is None else str(master.acceptance)
        self._footprint = Footprint(folder)
        self._resume = resume_hint(f"hydra.sweep.dir={folder}")

    @contextlib.contextmanager
    def attended(self) -> Iterator[None]:
        """Record the jobs, which the block plays. If it fails, take back what it can."""
        try:
            with plain_errors("config"):
                enrol(self.folder, self.jobs, self._acceptance)
            yield
        except KeyboardInterrupt as interrupt:
            self._mark(interrupt)
            raise KeyboardInterrupt(self._resume) from None
        except ProvaelError as error:
            if error.exit_code == InputError.exit_code:
                self._footprint.undo_sweep()
            self._mark(error)
            raise
        finally:
            self._footprint.remove_empty_folders()
            stored = self.folder / HYDRAS_RECORD
            if stored.exists() and (text := stored.read_text()) != without_credentials(text):
                files.write_text(stored, without_credentials(text))

    def conclude(self, arguments: Sequence[str], show: Show) -> "SweepFindings":
        """Merge, judge and log the jobs of the command that had these `arguments`."""
        from provael.comparison.sweep_findings import conclude_sweep
        from provael.report.experiments import COMPARISON
        from provael.runner import check_something_judged
        from provael.tracking.runs import directions, finish_sweep

        folder, margin, improves = self.folder, self._master.margin, self._master.improves
        acceptance = None if self._acceptance is None else load_acceptance(Path(self._acceptance))
        baseline = None if self._master.baseline is None else str(self._master.baseline)
        try:
            findings = conclude_sweep(
                folder, acceptance, baseline, margin, self.started, arguments, improves
            )
        except BaseException as error:
            self._mark(error)
            raise
        show(findings)
        if (book := self._logbook()) and (run_id := finish_sweep(book, findings.reports, folder)):
            show(directions(book, run_id))
        alone = len(findings.reports) == 1 and not findings.comparison
        show(f"Report: {findings.folder / (files.MARKDOWN if alone else COMPARISON)}")
        for report in findings.reports:
            check_something_judged(report.findings, report.folder)
        return findings

    def _logbook(self) -> Logbook | None:
        settings = OmegaConf.to_container(self._master.tracking, resolve=True)
        return self._logbooks.get(Tracking.model_validate(settings))

    def _mark(self, error: BaseException) -> None:
        """Tell MLflow how the sweep ended, unless no job of this command began."""
        from provael.tracking.runs import mark_sweep

        if self._footprint.has_played() and (book := self._logbook()):
            mark_sweep(book, self.folder, error)

    def raise_failures(self, results: Sequence[Failure | None]) -> None:
        """Raise one error for all the jobs that failed, if any did."""
        if failures := [each for each in results if each]:
            refused = all(each.exit_code == InputError.exit_code for each in failures)
            raise (InputError if refused else RunError)(
                f"{len(failures)} job(s) failed, so the sweep has no new report. The first: "
                f"{failures[0].message}\n{self._resume}"
            )
