"""A run's folder: locked while it is written, and never shared by two experiments."""

import contextlib
import logging
import math
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from provael.errors import InputError, RunError, resume_hint
from provael.play.jobs import Job
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.episode import Episode
from provael.records.experiment import obstacles_to_resuming
from provael.records.journal import JournalIndex, JournalWriter
from provael.records.run import Subject
from provael.support.locks import LockBusyError, locked

_OUTAGES = 3
_MOMENT_SECONDS = 0.1
_log = logging.getLogger(__name__)
_ELSEWHERE = "Choose another folder with hydra.run.dir=FOLDER."

Admit = Callable[[Episode], Episode]
"""Returns an episode as the journal is to hold it, or raises to stop the run and keep it out."""


@contextlib.contextmanager
def claim(
    path: Path, record: Subject, results: Sequence[str], wait: bool = False
) -> Iterator[None]:
    """Lock the folder of `path`, and store `record` there. Any `results` in it must be its own."""
    folder = path.parent
    check_folder(path, record, results)  # Before the lock too, whose file would be a change.
    lock = contextlib.ExitStack()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.enter_context(locked(folder / files.LOCK, math.inf if wait else _MOMENT_SECONDS))
        with tempfile.TemporaryFile(dir=folder):  # An old lock file opens in a read-only folder.
            pass
    except LockBusyError as busy:
        raise InputError(f"Another run is writing to {folder}. {_ELSEWHERE}\n{busy}") from None
    except OSError as error:
        lock.close()
        raise InputError(f"Cannot write to {folder}: {error.strerror}. {_ELSEWHERE}") from error
    try:
        check_folder(path, record, results)
        if not path.exists():
            files.write_text(path, files.to_json(record.model_dump(mode="json")))
        elif record.identity and record.identity.policy_sources:
            _warn_if_unidentified(files.load(type(record), path), folder)
        yield
    except (RunError, OSError) as error:
        raise RunError(f"{error}\n{resume_hint(f'hydra.run.dir={folder}')}") from error
    finally:
        lock.close()


def resume_or_play(
    path: Path,
    jobs: Sequence[Job],
    pool: WorkerPool,
    index: JournalIndex | None = None,
    admit: Admit = lambda episode: episode,
) -> Generator[Episode]:
    """Yield the episode of each job: first from the journal at `path`, then as it is played.

    Episodes lost to an outage are held back until another ends well. If a few come in a row, the
    run stops, and resuming it plays them again.

    Args:
        index: What earlier calls have read of this journal, which is then not read again.
        admit: Sees the journal's episodes too, but can change only the new ones.
    """
    missing = {job.key: job for job in jobs}
    for episode in (index or JournalIndex(path)).find(missing):
        del missing[episode.key]
        admit(episode)
        yield episode
    playing = pool.play(list(missing.values()))
    with JournalWriter(path) as journal, contextlib.closing(playing):
        held: list[Episode] = []
        for episode in map(admit, playing):
            if episode.fault and episode.fault.outage:
                held.append(episode)
                pool.outages_in_a_row += 1
                if pool.outages_in_a_row == _OUTAGES:
                    cause = episode.fault.message
                    raise RunError(f"{_OUTAGES} episodes in a row were lost. The last: {cause}.")
                continue
            if not pool.design.arm(episode.arm).obstacle_on(episode.task):
                yield from map(journal.append, held)
                held, pool.outages_in_a_row = [], 0
            yield journal.append(episode)
        yield from map(journal.append, held)


def _warn_if_unidentified(stored: Subject, folder: Path) -> None:
    if stored.identity is None:
        _log.warning(
            "%s does not record its policy's code or files. A change would go unseen.", folder
        )


def check_folder(path: Path, record: Subject, results: Sequence[str] = ()) -> None:
    """Refuse a folder that holds another run than `record`, whose file is `path`."""
    folder = path.parent
    if path.exists():
        if changed := obstacles_to_resuming(files.load(type(record), path), record):
            raise InputError(
                f"{folder} holds a run that differs in {'; '.join(changed[:4])}. {_ELSEWHERE}"
            )
    elif taken := [name for name in results if (folder / name).exists()]:
        raise InputError(f"{folder} holds {taken[0]} from some other run. {_ELSEWHERE}")
