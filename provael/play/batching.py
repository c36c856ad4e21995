"""One copy of the policy, in the main process, that answers all workers in batches."""

import contextlib
import math
import time
from collections.abc import Sequence
from functools import cache, partial
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

import numpy as np

from provael.arrays import Floats
from provael.errors import OutageError, RunError, is_device_outage
from provael.play.driver import load_policy
from provael.play.policy_thread import PolicyThread
from provael.policies.base import Tokenizing
from provael.records.run import Design
from provael.records.specs import PolicySpec
from provael.suites.base import Observation

_LINGER_SECONDS = 0.01


class Ask(NamedTuple):
    """A worker's request to the shared policy."""

    observations: Sequence[Observation]
    seeds: Sequence[int]
    instruction: str | None = None
    """If given, the request is for `truncates` of this, and not for `act`."""


class RemotePolicy:
    """A worker's stand-in for the policy.

    It has no sessions and no weights: a run that needs either is never shared.
    """

    def __init__(self, spec: PolicySpec, pipe: Connection) -> None:
        self.spec, self._pipe = spec, pipe
        self._truncates = cache(lambda text: bool(self._send(Ask((), (), text))))

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        return np.asarray(self._send(Ask(observations, seeds)))

    def truncates(self, instruction: str) -> bool:
        return self._truncates(instruction)

    def _send(self, request: Ask) -> object:
        self._pipe.send(request)
        if isinstance(answer := self._pipe.recv(), Exception):
            raise answer
        return answer


class PolicyServer:
    """Holds the one copy of the policy, and gathers the workers' requests into batches."""

    def __init__(self, design: Design, stall_seconds: float = math.inf) -> None:
        self._thread = PolicyThread(stall_seconds)
        self._policy = self._thread.call(partial(load_policy, design), patient=True)
        self._asked: dict[Connection, Ask] = {}
        self._deadline = 0.0

    def accept(self, pipe: Connection, request: Ask) -> None:
        """Add a request for actions to the next batch. Answer one about a text at once."""
        if request.instruction is not None:
            answer = self._thread.call(partial(self._truncates, request.instruction))
            with contextlib.suppress(OSError):
                pipe.send(answer)
            return
        if not self._asked:
            self._deadline = time.monotonic() + _LINGER_SECONDS
        self._asked[pipe] = request

    def answer(self, busy: Sequence[Connection]) -> bool:
        """Answer the waiting requests, unless a `busy` worker adds one soon. Say if it did."""
        others = [pipe for pipe in busy if pipe not in self._asked]
        linger = self._deadline - time.monotonic()
        if not self._asked or (others and linger > 0 and wait(others, linger)):
            return False
        answers = self._thread.call(partial(self._act, list(self._asked.values())))
        for pipe, answer in zip(self._asked, answers, strict=True):
            with contextlib.suppress(OSError):
                pipe.send(answer)
        self._asked = {}
        return True

    def close(self) -> None:
        self._thread.close()

    def _truncates(self, instruction: str) -> bool | Exception:
        try:
            return isinstance(self._policy, Tokenizing) and bool(
                self._policy.truncates(instruction)
            )
        except Exception as error:
            return RunError(f"the policy's truncates raised {type(error).__name__}: {error}")

    def _act(self, requests: list[Ask]) -> list[Floats | Exception]:
        observations = [each for request in requests for each in request.observations]
        seeds = [seed for request in requests for seed in request.seeds]
        try:
            actions = np.asarray(self._policy.act(observations, seeds))
        except Exception as error:
            if len(requests) > 1:  # One episode's fault must not become another's.
                return [self._act([request])[0] for request in requests]
            kind = type(error) if isinstance(error, OutageError) else RuntimeError
            if is_device_outage(error):
                return [MemoryError(f"{type(error).__name__}: {error}")]
            return [kind(f"{type(error).__name__}: {error}")]
        return list(np.split(actions, np.cumsum([len(r.seeds) for r in requests[:-1]], dtype=int)))
