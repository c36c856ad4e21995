"""Time a few seconds of each arm in a real worker. Nothing that it plays is scored or kept."""

import contextlib
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace

import numpy as np
import psutil
from pydantic import JsonValue

from provael.attacks.base import Attacker
from provael.errors import RunError
from provael.play.driver import Driver
from provael.play.episode import Player, lost_episode
from provael.play.jobs import Job
from provael.play.trace import Trace
from provael.policies.base import Policy
from provael.records.episode import Episode
from provael.records.run import Design
from provael.suites.base import Observation

_SECONDS = 4.0
"""How long an arm may play, unless its first chunk takes longer."""
WARM_UP = 1
"""The `repeat` of a job that plays one chunk, to load its task."""


@dataclass(frozen=True)
class Timing:
    """What one trial did."""

    seconds: float
    steps: int
    queries: int
    """Those of the arm's search."""
    whole: bool
    """Whether it came to its own end in time."""
    rehearsals: int
    """How many unattacked episodes a search for a task or a run asked for. They were not played."""
    ram_bytes: int

    @classmethod
    def of(cls, episode: Episode) -> "Timing":
        """Read what a `TrialPlayer` sent back."""
        if episode.fault:
            raise RunError(f"The trial of {episode.arm} failed: {episode.fault.message}")
        return cls(**episode.notes)  # type: ignore[arg-type]


class _TimeUp(BaseException):
    """Ends a search. It must get past the handlers that turn a policy's errors into faults."""


class TrialPlayer(Player):
    """Plays each job until its time is up, and answers with a `Timing` in the episode's notes."""

    def __init__(
        self, run: Design, policy: Policy | None = None, pulse: Callable[[], None] = lambda: None
    ) -> None:
        def pulse_until_time_is_up() -> None:
            pulse()
            if self._interruptible and self._queries() > 1 and self._is_late():
                raise _TimeUp

        super().__init__(run, policy, pulse_until_time_is_up)
        self._sight: Observation | None = None
        self._learnt: JsonValue = None

    def play(self, job: Job) -> Episode:
        began, self._trace, self._whole, self._rehearsals = time.monotonic(), Trace(), True, 0
        self._deadline = began + (0 if job.key.repeat == WARM_UP else _SECONDS)
        self._interruptible = job.prepares or bool(self._run.arm(job.key.arm).spec.query_budget)
        if self._defence and self._defence.rehearsals():  # It learns from the first warm-up alone.
            job = replace(job, teaches=self._learnt is None, learnt=self._learnt)
        fault = None
        with contextlib.suppress(_TimeUp):
            fault = super().play(job).fault
        if self._defence and job.teaches and self._trace.poses:
            self._learnt = self._defence.learn([np.array(self._trace.poses)])
        timing = Timing(
            seconds=time.monotonic() - began,
            steps=len(self._trace.actions),
            queries=self._queries(),
            whole=self._whole,
            rehearsals=self._rehearsals,
            ram_bytes=psutil.Process().memory_info().rss,
        )
        blank = lost_episode(self._run, job, "")
        return blank.model_copy(update={"notes": asdict(timing), "fault": fault})

    def _is_late(self) -> bool:
        self._whole = time.monotonic() < self._deadline
        return not self._whole

    def _queries(self) -> int:
        box = self._current.white_box
        return self._current.oracle.spent + (box.queries if box else 0)

    def _attacker(self, job: Job, driver: Driver, undo: ExitStack) -> Attacker:
        self._current = super()._attacker(job, driver, undo)
        return self._current

    def _ends_early(self, trace: Trace) -> bool:
        self._trace, self._sight, steps = trace, self._sight or trace.first, len(trace.actions)
        at_a_chunks_end = steps % self._run.policy.n_action_steps == 0 and steps < self._run.horizon
        return at_a_chunks_end and self._is_late()

    def _frames(self, tasks: Sequence[int], scenes: int) -> list[Observation]:
        """Stand in for a rehearsal, with one frame for each chunk of half an episode."""
        self._rehearsals = len(tasks) * scenes
        chunks = max(1, self._run.horizon // self._run.policy.n_action_steps // 2)
        return [self._sight] * (self._rehearsals * chunks) if self._sight else []
