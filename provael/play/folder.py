"""A run's folder: one writer at a time, and one config for ever."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import JsonValue

from provael.errors import InputError
from provael.records import files
from provael.records.run import RunRecord, differences

_ELSEWHERE = "Choose another folder with hydra.run.dir=FOLDER."


@contextlib.contextmanager
def claim(folder: Path, run: RunRecord) -> Iterator[None]:
    """Lock `folder` for `run`. It must hold no results, or those of the very same run."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. {_ELSEWHERE}") from None
    try:
        _adopt(folder, run)
        yield
    finally:
        lock.release()


def _adopt(folder: Path, run: RunRecord) -> None:
    if (folder / files.RUN).exists():
        stored = files.load(RunRecord, folder / files.RUN)
        if changed := differences(_identity(stored), _identity(run)):
            raise InputError(
                f"{folder} holds a run that differs in {'; '.join(changed[:4])}. {_ELSEWHERE}"
            )
    elif taken := [name for name in (files.EPISODES, files.REPORT) if (folder / name).exists()]:
        raise InputError(f"{folder} holds {taken[0]} from some other run. {_ELSEWHERE}")
    else:
        files.write_text(folder / files.RUN, files.to_json(run.model_dump(mode="json")))
    (folder / files.DECISION).unlink(missing_ok=True)


def _identity(run: RunRecord) -> JsonValue:
    """The record with arms keyed by name, so that a difference names the arm and its parameter."""
    record = run.model_dump(mode="json")
    arms = {arm["name"]: arm for arm in record["arms"]}
    return {"settings": record["settings"]} | record | {"arms": list(arms), "attack": arms}
