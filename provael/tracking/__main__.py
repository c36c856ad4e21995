"""The process that holds a `Store`. It answers each call with a value, or with why it failed."""

import contextlib
import gc
import os
import sys
import time
from multiprocessing.connection import Connection

from provael.errors import InputError
from provael.tracking.store import Store

_RETRY_SECONDS = 10


def serve(pipe: Connection) -> None:
    """Load MLflow at once, but touch the store only when told which it is."""
    os.nice(3)  # The planner and the first worker are loading too, and the run waits for them.
    gc.disable()  # Imports make millions of objects that last. Looking through them takes seconds.
    with contextlib.suppress(ImportError):
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
    address = pipe.recv()
    store, tried = _open(*address), time.monotonic()
    gc.freeze()
    gc.enable()
    try:
        while call := pipe.recv():
            if isinstance(store, Exception) and time.monotonic() - tried > _RETRY_SECONDS:
                store, tried = _open(*address), time.monotonic()  # It may have come up since.
            pipe.send(store if isinstance(store, Exception) else _answer(store, *call))
    except (EOFError, OSError):  # The run's process died without a word.
        if isinstance(store, Store):
            _answer(store, "abandon", ())


def _answer(store: Store, method: str, arguments: tuple[object, ...]) -> object:
    try:
        return getattr(store, method)(*arguments)
    except Exception as error:  # Stores and their drivers raise many unrelated types.
        return _portable(error)


def _open(uri: str, experiment: str) -> Store | Exception:
    try:
        return Store(uri, experiment)
    except Exception as error:
        return _portable(error)


def _portable(error: Exception) -> Exception:
    """Return an error that the other side can unpickle without MLflow."""
    return error if isinstance(error, InputError) else RuntimeError(str(error) or repr(error))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, OSError):
        serve(Connection(int(sys.argv[1])))
    os._exit(0)
