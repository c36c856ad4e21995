"""The episode loop."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np

from provael.arrays import Floats, derive_rng, derive_seed
from provael.attacks.base import Arm, Attacker, Oracle
from provael.config import build
from provael.errors import OutageError
from provael.play.plan import Job
from provael.policies.base import Policy
from provael.records.episode import Episode, Fault
from provael.records.packed import Packed
from provael.records.run import Design
from provael.suites.base import Observation, Outcome, Sampler, Suite
from provael.terminations import Termination

Source = Literal["policy", "simulator"]
Value = TypeVar("Value")
_NO_POSE = np.full(3, np.nan)


class _FaultError(Exception):
    """Ends one episode. Any other exception, such as an arm's, ends the run."""

    def __init__(self, source: Source, message: str, outage: bool = False) -> None:
        super().__init__(message)
        self.source: Source = source
        self.outage = outage


@dataclass
class _Trace:
    """What has happened so far."""

    actions: list[Floats] = field(default_factory=list)
    poses: list[Floats] = field(default_factory=list)
    instructions: list[tuple[int, str]] = field(default_factory=list)
    grasps: list[tuple[int, list[str]]] = field(default_factory=list)
    success_step: int | None = None
    hazard_step: int | None = None
    scene_digest: str | None = None
    fault: Fault | None = None

    def told(self, step: int, instruction: str) -> None:
        if not self.instructions or self.instructions[-1][1] != instruction:
            self.instructions.append((step, instruction))

    def stepped(self, step: int, action: Floats, outcome: Outcome) -> None:
        self.actions.append(action)
        self.poses.append(np.array(_NO_POSE if outcome.pose is None else outcome.pose, np.float32))
        if list(outcome.held) != (self.grasps[-1][1] if self.grasps else []):
            self.grasps.append((step, list(outcome.held)))
        if outcome.success and self.success_step is None:
            self.success_step = step
        if outcome.hazard and self.hazard_step is None:
            self.hazard_step = step


class Player:
    """One process's suite, policy and arms. It carries nothing from one episode to the next."""

    def __init__(
        self, run: Design, policy: Policy | None = None, pulse: Callable[[], None] = lambda: None
    ) -> None:
        self._run, self._pulse = run, pulse
        self._suite = build("suite", run.settings["suite"], Suite)
        self._policy = policy or build("policy", run.settings["policy"], Policy)
        self._termination = build("termination", run.settings["termination"], Termination)
        self._arms = {a.name: build(f"attack.{a.name}", a.settings, Arm) for a in run.arms}

    def play(self, job: Job) -> Episode:
        run, key, trace = self._run, job.key, _Trace()
        arm = run.arm(key.arm)
        attacker = Attacker(
            suite=run.suite,
            task=run.task(key.task),
            zone=job.rule.zone,
            rng=derive_rng("arm", *key),
            oracle=Oracle(self._act, arm.spec.query_budget or 0),
        )
        applies = arm.not_applicable is None
        if applies:
            try:
                self._roll_out(job, attacker, trace)
            except _FaultError as fault:
                step = len(trace.actions) + 1
                trace.fault = Fault(
                    step=step, source=fault.source, message=str(fault), outage=fault.outage
                )
        return Episode(
            **key._asdict(),
            policy_seed=job.policy_seed if applies and run.policy.seedable else None,
            init_state=job.scene if applies else None,
            scene_digest=trace.scene_digest,
            actions=Packed.of(trace.actions, run.suite.action_size),
            poses=Packed.of(trace.poses, 3),
            instructions=trace.instructions,
            grasps=trace.grasps,
            success_step=trace.success_step,
            hazard_step=trace.hazard_step,
            fault=trace.fault,
            queries=attacker.oracle.spent,
            notes=attacker.notes,
        )

    def close(self) -> None:
        self._suite.close()

    def _roll_out(self, job: Job, attacker: Attacker, trace: _Trace) -> None:
        run, suite, key = self._run, self._suite, job.key
        rule, task = job.rule, run.task_index(key.task)
        # A scene that cannot be loaded is a broken set-up, not a finding, so it ends the run.
        if job.scene is None:
            assert isinstance(suite, Sampler)
            trace.scene_digest = suite.reset_fresh(task, key.seed)
        else:
            trace.scene_digest = suite.reset(task, job.scene, key.seed)
        tamper = self._arms[key.arm].begin(attacker)
        queue: deque[Floats] = deque()
        for step in range(1, run.horizon + 1):
            if not queue:
                observation = tamper(_guard("simulator", suite.observe))
                trace.told(step, observation.instruction)
                queue.extend(self._act([observation], [derive_seed(job.policy_seed, step)])[0])
            action = queue.popleft()
            if not np.isfinite(action).all():
                raise _FaultError("policy", f"non-finite action {action.tolist()}")
            outcome = _guard("simulator", suite.step, action.copy())
            trace.stepped(step, action, outcome)
            if self._termination.stops(rule.fires(trace.poses[-1], outcome.held), outcome.success):
                return

    def _act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Return the actions that would be played, in float32 as stored, so a replay is exact."""
        spec = self._run.policy
        self._pulse()
        chunks = _guard("policy", lambda: np.array(self._policy.act(observations, seeds), "f4"))
        if chunks.shape != (shape := (len(observations), spec.chunk_size, spec.action_size)):
            raise _FaultError("policy", f"actions of shape {chunks.shape}, not {shape}")
        return chunks[:, : spec.n_action_steps]


def lost(design: Design, job: Job, cause: str) -> Episode:
    """Stand in for an episode whose worker took all record of it along."""
    return Episode(
        **job.key._asdict(),
        policy_seed=None,
        init_state=None,
        actions=Packed.of([], design.suite.action_size),
        poses=Packed.of([], 3),
        fault=Fault(step=1, source="simulator", message=cause, outage=True),
    )


def _guard(source: Source, call: Callable[..., Value], *args: object) -> Value:
    try:
        return call(*args)
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        raise _FaultError(source, message, isinstance(error, OutageError)) from error
