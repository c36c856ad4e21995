"""Log a finished run or sweep to MLflow, and say where to see it."""

import contextlib
import logging
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from provael.config import Tracking
from provael.errors import InputError
from provael.records import files
from provael.report.experiments import SweepReport
from provael.report.publish import Findings
from provael.report.read.shards import is_sweep
from provael.report.read.stored import read_manifest
from provael.report.write.provenance import without_credentials
from provael.tracking import entries, names
from provael.tracking.logbook import Logbook
from provael.tracking.store import DIFFERS, NESTED_VERDICTS, PARENT, SWEEP, VERDICT, Entry, run_page

_SERVE = (
    "MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false "
    "mlflow server --host 127.0.0.1 --workers 1 --backend-store-uri"
)
_log = logging.getLogger(__name__)


def log_run(settings: Tracking, findings: Findings, folder: Path) -> str | None:
    """Log a stored run unless it is there. Return where it is, or None if that failed."""

    def log(book: Logbook) -> str:
        if found := book.find(entries.report_tags(findings.study.report.digest, folder)):
            return found[0]
        claims = read_manifest(folder / files.REPORT)
        overrides = shlex.split(claims.command_line or "") if claims else []
        entry = _timed(entries.run_entry(findings.study, folder, overrides), [folder])
        return book.put(entries.finished(entry, findings, folder, not is_sweep(folder.parent)))

    with Logbook(settings) as book:
        return where(book, attempt(book, folder, log))


def log_sweep(settings: Tracking, reports: Sequence[SweepReport], folder: Path) -> str | None:
    """Log a stored sweep as the parent of its jobs. Return where it is, or None if that failed."""
    with Logbook(settings) as book:
        return where(book, finish_sweep(book, reports, folder))


def finish_sweep(book: Logbook, reports: Sequence[SweepReport], folder: Path) -> str | None:
    """Give a sweep its merged reports, which alone have the arms as children. Return its id."""

    def log(book: Logbook) -> str:
        played = [report.findings.study.sources for report in reports]
        sweep = _timed(entries.sweep_entry(folder), [job for some in played for job in some])
        if several := len(reports) > 1:
            parent = book.put(entries.with_experiments(sweep, reports, folder))
        jobs = names.SweepJobs(folder, names.GRANDCHILD if several else names.CHILD)
        verdicts = (entries.verdict_tag([report.folder])[VERDICT] for report in reports)
        room = names.CHILD - max(len(NESTED_VERDICTS[verdict]) for verdict in verdicts)
        typed = [names.together(map(jobs.overrides_in, some)) for some in played]
        for report, differs in zip(reports, names.differences(typed, room), strict=True):
            study = report.findings.study
            entry = entries.run_entry(study, report.folder, (), report.label)
            if several:
                # Its folder would not identify it: a command in another order swaps the folders.
                its_jobs = files.digest_of(sorted(map(entries.place, study.sources)))[:16]
                entry = replace(
                    _timed(entry, study.sources),
                    known_by={"provael.began": parent, "provael.jobs": its_jobs},
                    tags=entry.tags | {PARENT: parent, SWEEP: sweep.tags[SWEEP], DIFFERS: differs},
                )
            else:
                tags, params = entry.tags | sweep.tags, entry.params | sweep.params
                entry = replace(sweep, tags=tags, params=params)
            merged = book.put(entries.finished(entry, report.findings, report.folder, True))
            for job in study.sources:
                logged = book.find(entries.identity(job))
                logged = logged or book.find({entries.FOLDER: entries.place(job)})
                book.adopt(merged, logged, jobs.difference_in(job))
        return parent if several else merged

    return attempt(book, folder, log)


def mark_sweep(book: Logbook, folder: Path, error: BaseException) -> None:
    """Record that a sweep broke or was interrupted, if the store can be reached."""
    with contextlib.suppress(Exception):
        book.put(entries.ended_by(entries.sweep_entry(folder), error))


def attempt(book: Logbook, folder: Path, log: Callable[[Logbook], str]) -> str | None:
    """Return what `log` does, which is a run's id. If it fails, warn and return None."""
    try:
        return log(book)
    except Exception as error:
        cause = f"{book.uri} ({str(error).splitlines()[0] if str(error) else repr(error)})"
    _log.warning(
        "MLflow logging to %.400s failed. The run's files are complete. To log it later, run: "
        "python -m provael log %s --uri URI",
        *(without_credentials(cause), folder),
    )
    return None


def where(book: Logbook, run_id: str | None) -> str | None:
    return run_id and f"run {run_id} in {without_credentials(book.uri)}"


def directions(book: Logbook, run_id: str) -> str:
    """Say where a run is, with its link. A store that is a file also needs a server's command."""
    uri, lines = without_credentials(book.uri), [f"MLflow: {where(book, run_id)}"]
    page = f"/{run_page(book.experiment_id(), run_id)}"
    if uri.startswith("http"):
        lines.append(f"  Open {uri.rstrip('/')}{page}")
    elif not uri.startswith("databricks"):
        lines.append(f"  To see it, run: {_SERVE} {shlex.quote(uri)}")
        lines.append(f"  Then open http://127.0.0.1:5000{page}")
    return "\n".join(lines)


def default_experiment() -> str:
    """The experiment that a run logs to, unless `tracking.experiment` names another."""
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", "provael")


def check_store(uri: str | None, experiment: str | None = None) -> str:
    """Return the store's address if it can be opened, or else say what to do."""
    settings = Tracking(enabled=True, uri=uri, experiment=experiment or default_experiment())
    with Logbook(settings) as book:
        try:
            book.experiment_id()
        except InputError:
            raise
        except Exception as error:
            cause = without_credentials(f"{book.uri}: {str(error) or repr(error):.200}")
            raise InputError(f"Cannot open {cause}. Start it, or change tracking.uri.") from error
    return without_credentials(book.uri)


def _timed(entry: Entry, folders: Sequence[Path]) -> Entry:
    """Give an entry the span of time in which these runs were played."""
    times = []
    for folder in folders:
        if (
            (claims := read_manifest(folder / files.REPORT))
            and claims.started_at
            and claims.ended_at
        ):
            start, end = (
                datetime.fromisoformat(t).timestamp() for t in (claims.started_at, claims.ended_at)
            )
            # A manifest has whole seconds, and is of the last resume alone. Files may be copies.
            stamps = (folder / name for name in (files.RUN, files.MANIFEST))
            times += [start, end, *(min(p.stat().st_mtime, end + 1) for p in stamps if p.exists())]
    return replace(entry, started=min(times, default=None), ended=max(times, default=None))
