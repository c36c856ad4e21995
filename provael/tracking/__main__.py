"""The process that holds a `Store`. It answers each call with a value, or with why it failed."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from provael.errors import InputError
from provael.tracking.store import Store

_RETRY_SECONDS = 10
_AT_ONCE_SECONDS = 2


def serve(pipe: Connection) -> None:
    """Load MLflow at once, but touch the store only when told which it is."""
    os.nice(3)  # The planner and the first worker are loading too, and the run waits for them.
    gc.disable()  # Imports make millions of objects that last. Looking through them takes seconds.
    with contextlib.suppress(ImportError):
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
    open_store = partial(_attempt, Store, *pipe.recv())
    store, tried = open_store(), time.monotonic()
    gc.freeze()
    gc.enable()
    try:
        while call := pipe.recv():
            if isinstance(store, Exception) and time.monotonic() - tried > _RETRY_SECONDS:
                store, tried = open_store(), time.monotonic()  # It may have come up since.
            method, arguments = call
            failed = isinstance(store, Exception)
            pipe.send(store if failed else _attempt(getattr(store, method), *arguments))
    except (EOFError, OSError):  # The run's process died without a word.
        if isinstance(store, Store):
            _attempt(store.abandon)


def _attempt(function: Callable[..., object], *arguments: object) -> Any:
    """Return its value or its error. A quick failure, such as a dropped line, gets a second try."""
    began = time.monotonic()
    for _ in range(2):
        try:
            return function(*arguments)
        except Exception as error:  # Stores and their drivers raise many unrelated types.
            failure = _portable(error)
        if time.monotonic() - began > _AT_ONCE_SECONDS:
            break
    return failure


def _portable(error: Exception) -> Exception:
    """Return an error that the other side can unpickle without MLflow."""
    return error if isinstance(error, InputError) else RuntimeError(str(error) or repr(error))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, OSError):
        serve(Connection(int(sys.argv[1])))
    os._exit(0)
