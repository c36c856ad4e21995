"""A line to an MLflow store, through a process of its own.

MLflow takes seconds to load and to open a store. That process does both while the run plays.
"""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from provael.config import Tracking
from provael.tracking.store import SQLITE, Entry

_DEFAULT_STORE = Path("outputs", "mlflow.db")
_MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow would retry a silent server too. Our process retries only what fails at once.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false",
}
_RUNS_PATIENCE = 7
"""Short enough that a silent server delays a run's exit by less than 15 s."""


class Logbook(contextlib.AbstractContextManager["Logbook"]):
    """Offers the methods of a `Store`. Nothing is written until one of them is called.

    Args:
        patience: Seconds that a server may be silent on one request, unless the variable
            `MLFLOW_HTTP_REQUEST_TIMEOUT` is set. One that keeps answering may take any time in all.
    """

    def __init__(self, settings: Tracking, patience: int = 60) -> None:
        defaults = _MLFLOW_DEFAULTS | {"MLFLOW_HTTP_REQUEST_TIMEOUT": str(patience)}
        default = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{_DEFAULT_STORE.resolve()}"
        self.uri, self._experiment = settings.uri or default, settings.experiment
        self._opened, self._calling = False, threading.Lock()
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "provael.tracking", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                pass_fds=[theirs.fileno()],
                env=defaults | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C must not leave a store half made.
            )

    def experiment_id(self) -> str:
        return str(self._call("experiment_id"))

    def find(self, tags: dict[str, str]) -> list[str]:
        return list(self._call("find", tags))

    def put(self, entry: Entry) -> str:
        return str(self._call("put", entry))

    def adopt(self, parent: str, children: Sequence[str], differs: str = "") -> None:
        self._call("adopt", parent, children, differs)

    def __exit__(self, *exception: object) -> None:
        """End the process. It is not killed while it may be creating a SQLite store's tables."""
        if self._opened and not self._calling.locked():
            with contextlib.suppress(OSError):
                self._pipe.send(None)
        self._pipe.close()
        with self._process:
            if not (self._opened and self.uri.startswith(SQLITE)):
                self._process.kill()

    def _call(self, method: str, *arguments: object) -> Any:
        with self._calling:
            if not self._opened:
                self._opened = True
                self._pipe.send((self.uri, self._experiment))
            self._pipe.send((method, arguments))
            answer = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer


def logbook_for(settings: Tracking) -> contextlib.AbstractContextManager[Logbook | None]:
    """Start a run's logbook, unless tracking is off."""
    return Logbook(settings, _RUNS_PATIENCE) if settings.enabled else contextlib.nullcontext()


class Logbooks(contextlib.ExitStack):
    """Keeps logbooks open until it is closed, so that the jobs of a sweep load MLflow once."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[Tracking, Logbook | None] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Arrive in another process as None, since the pipes of this one cannot go there."""
        return type(None), ()

    def get(self, settings: Tracking) -> Logbook | None:
        """Return the one with these settings, or None if tracking is off."""
        if settings not in self._open:
            self._open[settings] = self.enter_context(logbook_for(settings))
            self.callback(self._open.pop, settings)
        return self._open[settings]
