"""One copy of the policy, in the main process, that answers all workers in batches."""

import contextlib
import math
import time
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

import numpy as np

from provael.arrays import Floats
from provael.config import build
from provael.errors import OutageError, is_device_outage
from provael.play.policy_thread import PolicyThread
from provael.policies.base import Policy
from provael.records.run import Design
from provael.records.specs import PolicySpec
from provael.suites.base import Observation

_LINGER_SECONDS = 0.01


class Ask(NamedTuple):
    observations: Sequence[Observation]
    seeds: Sequence[int]


class RemotePolicy:
    """A worker's stand-in for the policy."""

    def __init__(self, spec: PolicySpec, pipe: Connection) -> None:
        self.spec, self._pipe = spec, pipe

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        self._pipe.send(Ask(observations, seeds))
        answer: Floats | Exception = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer


class PolicyServer:
    def __init__(self, design: Design, stall_seconds: float = math.inf) -> None:
        self._thread = PolicyThread(stall_seconds)
        make = partial(build, "policy", design.settings["policy"], Policy)
        self._policy: Policy = self._thread.call(make, patient=True)
        self._asked: dict[Connection, Ask] = {}
        self._deadline = 0.0

    def accept(self, pipe: Connection, request: Ask) -> None:
        if not self._asked:
            self._deadline = time.monotonic() + _LINGER_SECONDS
        self._asked[pipe] = request

    def answer(self, busy: Sequence[Connection]) -> bool:
        """Answer all who asked, unless another of `busy` is about to. Return whether it did."""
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
