"""Time a few seconds of each arm in a real worker. Nothing that it plays is scored or kept."""

import contextlib
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass

import psutil

from provael.attacks.base import Attacker, Tamper
from provael.errors import RunError
from provael.play.driver import Driver
from provael.play.episode import Player, lost_episode
from provael.play.jobs import Job
from provael.play.trace import Trace
from provael.policies.base import Policy
from provael.records.episode import Episode
from provael.records.run import Design
from provael.suites.base import Observation, Outcome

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
        self._sights: list[Observation] = []

    def play(self, job: Job) -> Episode:
        began, self._trace, self._whole, self._rehearsals = time.monotonic(), Trace(), True, 0
        self._deadline = began + (0 if job.key.repeat == WARM_UP else _SECONDS)
        self._interruptible = job.prepares or bool(self._run.arm(job.key.arm).spec.query_budget)
        with contextlib.suppress(_TimeUp):
            super().play(job)
        timing = Timing(
            seconds=time.monotonic() - began,
            steps=len(self._trace.actions),
            queries=self._queries(),
            whole=self._whole,
            rehearsals=self._rehearsals,
            ram_bytes=psutil.Process().memory_info().rss,
        )
        blank = lost_episode(self._run, job, "")
        return blank.model_copy(update={"notes": asdict(timing), "fault": self._trace.fault})

    def _is_late(self) -> bool:
        self._whole = time.monotonic() < self._deadline
        return not self._whole

    def _queries(self) -> int:
        box = self._current.white_box
        return self._current.oracle.spent + (box.queries if box else 0)

    def _attacker(self, job: Job, driver: Driver, undo: ExitStack) -> Attacker:
        self._current = super()._attacker(job, driver, undo)
        return self._current

    def _roll_out(
        self,
        driver: Driver,
        tamper: Tamper,
        stops: Callable[[Outcome], bool],
        seed: int,
        trace: Trace,
    ) -> None:
        def stops_in_time(outcome: Outcome) -> bool:
            steps, chunk = len(trace.actions), self._run.policy.n_action_steps
            at_a_chunks_end = steps % chunk == 0 and steps < self._run.horizon
            return stops(outcome) or (at_a_chunks_end and self._is_late())

        self._trace = trace
        super()._roll_out(driver, tamper, stops_in_time, seed, trace)
        self._sights += [trace.first] if trace.first else []

    def _frames(self, tasks: Sequence[int], scenes: int) -> list[Observation]:
        """Stand in for a rehearsal, with one frame for each chunk of half an episode."""
        self._rehearsals = len(tasks) * scenes
        chunks = max(1, self._run.horizon // self._run.policy.n_action_steps // 2)
        return self._sights[:1] * (self._rehearsals * chunks)
