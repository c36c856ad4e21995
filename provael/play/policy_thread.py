"""Call a policy in the main process, where one that hangs cannot be killed as a worker can."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from provael.errors import RunError

Value = TypeVar("Value")


class PolicyThread:
    """Runs calls one at a time on a thread that can be given up on.

    Build the policy on it too, since torch's modes and GL contexts belong to a thread.
    """

    def __init__(self, stall_seconds: float) -> None:
        self._patience = min(stall_seconds, threading.TIMEOUT_MAX)
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def call(self, function: Callable[[], Value], *, patient: bool = False) -> Value:
        """Return what `function` does. Unless `patient`, it has `stall_seconds` to do it."""
        answer: Future[Value] = Future()
        self._calls.put((function, answer))
        if wait([answer], None if patient else self._patience).not_done:
            raise RunError(f"The policy hung for {self._patience:g} s (stall_seconds).")
        if isinstance(answer.exception(), SystemExit):  # Its exit code would read as a verdict.
            raise RunError("The policy called sys.exit.")
        return answer.result()

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        for function, answer in iter(self._calls.get, None):
            try:
                answer.set_result(function())
            except BaseException as error:
                answer.set_exception(error)
