"""A run's folder: one writer at a time, and one config for ever."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import JsonValue

from provael.config import Crew
from provael.errors import InputError, RunError, resume_hint
from provael.play.jobs import Job
from provael.play.workers import play_all
from provael.records import files
from provael.records.episode import Episode
from provael.records.journal import JournalWriter, read_journal
from provael.records.run import Design, Subject, differences

Progress = Callable[[int, int], None]
"""Told how many episodes are finished, and how many there are."""
_OUTAGES = 3
_ELSEWHERE = "Choose another folder with hydra.run.dir=FOLDER."


@contextlib.contextmanager
def claim(path: Path, record: Subject, results: Sequence[str]) -> Iterator[None]:
    """Lock the folder of `path`, and store `record` there. Any `results` in it must be its own."""
    folder = path.parent
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. {_ELSEWHERE}") from None
    try:
        _adopt(path, record, results)
        yield
    except (RunError, OSError) as error:
        raise RunError(f"{error}\n{resume_hint(f'hydra.run.dir={folder}')}") from error
    finally:
        lock.release()


def complete(path: Path, design: Design, jobs: Sequence[Job], crew: Crew) -> Generator[Episode]:
    """Yield the episode of each job: first from the journal at `path`, then as it is played.

    Episodes lost to an outage are held back until another ends well. If a few come in a row, the
    run stops, and resuming it plays them again.
    """
    missing = {job.key: job for job in jobs}
    yield from (episode for episode in read_journal(path) if missing.pop(episode.key, None))
    playing = play_all(design, list(missing.values()), crew)
    with JournalWriter(path) as journal, contextlib.closing(playing):
        held: list[Episode] = []
        for episode in playing:
            if episode.fault and episode.fault.outage:
                held.append(episode)
                if len(held) == _OUTAGES:
                    cause = episode.fault.message
                    raise RunError(f"{_OUTAGES} episodes in a row were lost. The last: {cause}.")
                continue
            if not design.arm(episode.arm).not_applicable:
                yield from map(journal.append, held)
                held = []
            yield journal.append(episode)
        yield from map(journal.append, held)


def _adopt(path: Path, record: Subject, results: Sequence[str]) -> None:
    folder = path.parent
    if path.exists():
        if changed := differences(_identity(files.load(type(record), path)), _identity(record)):
            raise InputError(
                f"{folder} holds a run that differs in {'; '.join(changed[:4])}. {_ELSEWHERE}"
            )
    elif taken := [name for name in results if (folder / name).exists()]:
        raise InputError(f"{folder} holds {taken[0]} from some other run. {_ELSEWHERE}")
    else:
        files.write_text(path, files.to_json(record.model_dump(mode="json")))


def _identity(record: Subject) -> JsonValue:
    """The record with arms keyed by name, so that a difference names the arm and its parameter."""
    data = record.model_dump(mode="json")
    arms = {arm["name"]: arm for arm in data.get("arms", ())}
    return {"settings": data["settings"]} | data | {"arms": list(arms), "attack": arms}
