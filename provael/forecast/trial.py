"""Time a few seconds of each arm in a real worker. Nothing that it plays is scored or kept."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import psutil
from pydantic import JsonValue

from provael.arrays import Floats
from provael.attacks.base import Tamper, Workshop
from provael.errors import RunError
from provael.play.episode import Player, lost_episode
from provael.play.hook import StepHook
from provael.play.jobs import Job
from provael.play.trace import Trace
from provael.play.workshop import PlayerWorkshop
from provael.records.episode import Episode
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
    share: float | None = None
    """How much of its steps a fit took, if it announced them."""
    loads: int = 0
    """How often that fit would change the task."""

    @classmethod
    def of(cls, episode: Episode) -> "Timing":
        """Read what a `TrialPlayer` sent back."""
        if episode.fault:
            raise RunError(f"The trial of {episode.arm} failed: {episode.fault.message}")
        return cls(**episode.notes)  # type: ignore[arg-type]


class _TimeUp(BaseException):
    """Ends a search. It must get past the handlers that turn a policy's errors into faults."""


class TrialPlayer(Player, StepHook):
    """Plays each job until its time is up, and answers with a `Timing` in the episode's notes."""

    _sight: Observation | None = None
    _learnt: JsonValue = None
    _share: float | None = None

    def pulse(self) -> None:
        """End a search whose time is up."""
        super().pulse()
        if self._interruptible and self.queries > 1 and self._is_late():
            raise _TimeUp

    def play(self, job: Job) -> Episode:
        self._began, self._trace, self._whole, self._rehearsals = time.monotonic(), Trace(), True, 0
        self._allowed = 0 if job.key.repeat == WARM_UP else _SECONDS
        self._share, self._loads = None, 0
        self._interruptible = job.prepares or bool(self.run.arm(job.key.arm).spec.query_budget)
        if self.defence and self.defence.rehearsals():  # It learns from the first warm-up alone.
            job = replace(job, teaches=self._learnt is None, learnt=self._learnt)
        fault = None
        with contextlib.suppress(_TimeUp):
            fault = self.play_with(job, self).fault
        if self.defence and job.teaches and self._trace.poses:
            self._learnt = self.defence.learn([np.array(self._trace.poses)])
        timing = Timing(
            seconds=time.monotonic() - self._began,
            steps=len(self._trace.actions),
            queries=self.queries,
            whole=self._whole,
            rehearsals=self._rehearsals,
            share=self._share,
            loads=self._loads,
            ram_bytes=psutil.Process().memory_info().rss,
        )
        blank = lost_episode(self.run, job, "")
        return blank.model_copy(update={"notes": asdict(timing), "fault": fault})

    def _is_late(self) -> bool:
        self._whole = time.monotonic() < self._began + self._allowed
        return not self._whole

    def after_step(self, trace: Trace) -> bool:
        """End the episode at the end of a chunk, once its time is up."""
        self._trace, self._sight, steps = trace, self._sight or trace.first, len(trace.actions)
        at_a_chunks_end = steps % self.run.policy.n_action_steps == 0 and steps < self.run.horizon
        return at_a_chunks_end and self._is_late()

    def lend(self, workshop: PlayerWorkshop) -> Workshop:
        """Time a fit by its steps. Its episodes are counted, and one frame stands in for each."""
        return _TrialWorkshop(**vars(replace(workshop, progress=self._count_steps)))

    def play_fresh(self, task: int, seed: int, tamper: Tamper) -> None:
        """Stand in for an episode, in time that is not counted."""
        began = time.monotonic()
        tamper(self.suite.observe())
        self._began += time.monotonic() - began

    def expect(self, episodes: int, loads: int) -> None:
        """Hear that a fit begins, which is then ended only between two of its steps."""
        self._began, self._interruptible = time.monotonic(), False
        self._rehearsals, self._loads = episodes, loads

    def _count_steps(self, done: int, total: int) -> None:
        self._share = done / total
        if self._is_late():
            raise _TimeUp

    def measure_state_sd(self, task: str) -> Floats:
        """Stand in for it. A worker measures it once, so it is no part of an episode's cost."""
        return np.full(self.run.suite.state_size, 0.01)

    def rehearse(self, tasks: Sequence[int], scenes: int) -> list[Observation]:
        """Stand in for a rehearsal, with one frame for each chunk of half an episode."""
        self._rehearsals = len(tasks) * scenes
        chunks = max(1, self.run.horizon // self.run.policy.n_action_steps // 2)
        return [self._sight] * (self._rehearsals * chunks) if self._sight else []


class _TrialWorkshop(PlayerWorkshop):
    player: TrialPlayer

    def announce(self, steps: int, episodes: int, loads: int) -> None:
        super().announce(steps, episodes, loads)
        self.player.expect(episodes, loads)
