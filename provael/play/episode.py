"""The episode loop."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial

import numpy as np

from provael.arrays import Floats, derive_rng, derive_seed
from provael.attacks.base import Arm, Attacker, Oracle, Preparer, Steer, Steering, Tamper
from provael.config import build
from provael.errors import RunError
from provael.play.checks import (
    RuleBrokenError,
    check_account,
    check_change,
    checked_action,
    checked_function,
    checked_observation,
    checked_outcome,
)
from provael.play.defended import DefendedDriver, DefendedNetwork, Deployed, build_defence
from provael.play.driver import Driver
from provael.play.fingerprint import changed_files, code_of
from provael.play.idleness import Watch
from provael.play.jobs import Job
from provael.play.trace import FaultError, Trace, guard
from provael.policies.base import Differentiable, Policy, Tokenizing, spec_of
from provael.records.changes import SceneChange
from provael.records.episode import Episode, EpisodeKey, Fault
from provael.records.packed import Packed
from provael.records.roles import is_gated
from provael.records.run import Design
from provael.suites.base import Alterable, Observation, Outcome, Sampler, Stage, Suite
from provael.terminations import Termination


class Player:
    """One process's suite, policy and arms. It carries nothing from one episode to the next."""

    def __init__(
        self, run: Design, policy: Policy | None = None, pulse: Callable[[], None] = lambda: None
    ) -> None:
        self._run, self._pulse = run, pulse
        self._suite = build("suite", run.settings["suite"], Suite)
        self._policy = policy or build("policy", run.settings["policy"], Policy)
        code = code_of(run.settings["policy"]).items()
        edited = run.identity is not None and not code <= run.identity.policy_sources.items()
        if edited or (spec_of(self._policy) != run.policy and not run.shared_policy):
            raise RunError(f"Policy {run.policy.name} has changed since the run was planned.")
        if changed := changed_files(run.stamps):
            raise RunError(f"{changed[0]} has changed since the run was planned.")
        self._termination = build("termination", run.settings["termination"], Termination)
        self._arms = {a.name: build(f"attack.{a.name}", a.settings, Arm) for a in run.arms}
        self._defence = build_defence(run.defence.settings) if run.defence else None
        self._deployed: Deployed | None = None
        self._rehearsal, self._who = cache(self._rehearse), cache(self._name)
        self._sized = any(arm.spec.surface in ("camera", "scene") for arm in run.arms)

    def play(self, job: Job) -> Episode:
        run, key, trace, undo = self._run, job.key, Trace(), ExitStack()
        defence = None if job.teaches else self._defence
        self._deployed = Deployed(run, defence, job.learnt) if defence else None
        driver = self._driver(undo, self._deployed)
        attacker = self._attacker(job, driver, undo)
        if run.arm(key.arm).spec.surface == "world" and not job.prepares:
            attacker = replace(attacker, alter=partial(self._alter, key.arm, trace))
        arm, account, earlier = self._arms[key.arm], attacker.account, job.preparation
        applies = run.arm(key.arm).not_applicable is None
        with attacker.undo:
            if job.prepares:
                assert isinstance(arm, Preparer)
                arm.prepare(attacker, self._frames)
            elif applies:
                self._play_episode(job, attacker, driver, trace)
        check_account(self._who(key.arm), account)
        if attacker.white_box and attacker.white_box.nondeterministic:
            account.doubts.add("gradient not repeatable")
        queries = attacker.oracle.spent + (attacker.white_box.queries if attacker.white_box else 0)
        queries += earlier.queries if earlier else 0
        return Episode(
            **key._asdict(),
            policy_seed=job.policy_seed if applies and run.policy.seedable else None,
            init_state=job.scene if applies else None,
            scene_digest=trace.scene_digest,
            changes=trace.changes,
            start_pose=trace.start_pose,
            actions=Packed.of(trace.actions, run.suite.action_size),
            poses=Packed.of(trace.poses, 3),
            instructions=trace.instructions,
            grasps=trace.grasps,
            success_step=trace.success_step,
            hazard_step=trace.hazard_step,
            harms=trace.harms if applies and (trace.harms_told or not run.suite.harms) else None,
            fault=trace.fault,
            queries=queries,
            spent=queries if account.spent is None else account.spent,
            weight_corruption=account.weight_corruption,
            doubts=sorted(account.doubts.union(earlier.doubts if earlier else ())),
            shown=trace.picture() if job.illustrates else None,
            notes=account.notes,
        )

    def close(self) -> None:
        self._suite.close()

    def _driver(self, undo: ExitStack, deployed: Deployed | None) -> Driver:
        if deployed is None:
            return Driver(self._policy, self._pulse, undo)
        return DefendedDriver(self._policy, self._pulse, undo, deployed)

    @property
    def _defence_as_attacked(self) -> Deployed | None:
        """The defence, unless the attacks are oblivious of it."""
        return self._deployed if self._deployed and self._deployed.adaptive else None

    def _attacker(self, job: Job, driver: Driver, undo: ExitStack) -> Attacker:
        run, key, spec = self._run, job.key, self._run.arm(job.key.arm).spec
        box = None
        if spec.needs_weights and run.policy.differentiable:
            from provael.attacks.white_box import WhiteBox

            assert isinstance(self._policy, Differentiable)
            deployed = self._defence_as_attacked
            network = DefendedNetwork(self._policy, deployed) if deployed else self._policy
            box = WhiteBox(network, run.policy.n_action_steps, self._pulse)

        def query(observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
            if len(seeds) != len(observations):
                rule = f"a query of {len(observations)} observations needs as many seeds"
                raise RuleBrokenError(self._who(key.arm), rule, len(seeds))
            return driver.query([self._checked(self._who(key.arm), o) for o in observations], seeds)

        staged = spec.surface in ("scene", "objects")
        return Attacker(
            suite=run.suite,
            task=run.task(key.task),
            zone=job.rule.zone,
            rng=derive_rng("arm", key.task, 0 if job.prepares else key.seed, key.repeat),
            oracle=Oracle(query, spec.query_budget or 0),
            white_box=box,
            stage=self._suite if staged and isinstance(self._suite, Stage) else None,
            prepared=job.preparation.notes if job.preparation else {},
            undo=undo,
        )

    def _play_episode(self, job: Job, attacker: Attacker, driver: Driver, trace: Trace) -> None:
        # A scene that cannot be loaded is a broken set-up, not a finding, so it ends the run.
        trace.scene_digest = self._reset(job.key, job.scene)

        def stops(outcome: Outcome) -> bool:
            if job.teaches:
                return outcome.success
            if self._run.fixed_horizon:
                return False
            fires = job.rule.fires(trace.poses[-1], outcome.held)
            exits = fires and not job.rule.covers(trace.start_pose)
            return self._termination.stops(exits, outcome.success)

        try:
            tamper, steer = self._begin(job, attacker, trace)
            self._roll_out(driver, tamper, stops, job.policy_seed, trace, steer)
        except FaultError as fault:
            trace.fault = Fault(
                step=len(trace.actions) + 1,
                source=fault.source,
                message=str(fault),
                outage=fault.outage,
            )
        if isinstance(self._policy, Tokenizing) and any(map(self._policy.truncates, driver.texts)):
            attacker.account.doubts.add("instruction truncated")

    def _begin(self, job: Job, attacker: Attacker, trace: Trace) -> tuple[Tamper, Steer | None]:
        """Start the arm. Return its tamper and its steering, with a check on all that they give."""
        who, spec = self._who(job.key.arm), self._run.arm(job.key.arm).spec
        arm, policy = self._arms[job.key.arm], self._run.policy
        watch = Watch(spec, attacker, policy, self._observe) if is_gated(spec.family) else None
        tamper = checked_function(who, "begin", "an observation", arm.begin(attacker))
        if isinstance(arm, Steering):
            steer = checked_function(who, "steer", "an action", arm.steer(attacker))

        def checked_tamper(seen: Observation) -> Observation:
            return self._checked(who, tamper(seen))

        def checked_steer(action: Floats) -> Floats:
            return checked_action(who, steer(action.copy()), self._run.suite)

        hooks = checked_tamper, checked_steer if isinstance(arm, Steering) else None
        return watch.over(*hooks, trace.changes) if watch else hooks

    def _alter(self, arm: str, trace: Trace, change: SceneChange) -> None:
        check_change(self._who(arm), change, self._run.suite, steps=len(trace.actions))
        assert isinstance(self._suite, Alterable)
        trace.changes.append(change)
        pose = guard("simulator", self._suite.alter, change)
        checked_outcome(self._who(), Outcome(pose), self._run.suite)
        known = pose is not None and not np.isnan(pose).any()
        trace.start_pose = np.asarray(pose, np.float32).tolist() if known else None

    def _reset(self, key: EpisodeKey, scene: int | None) -> str:
        task = self._run.task_index(key.task)
        if scene is None:
            assert isinstance(self._suite, Sampler)
            digest = self._suite.reset_fresh(task, key.seed)
        else:
            digest = self._suite.reset(task, scene, key.seed)
        if not (isinstance(digest, str) or (digest is None and self._run.protocol == "v1")):
            raise RuleBrokenError(self._who(), "reset must return a scene_digest", digest)
        return digest

    def _observe(self) -> Observation:
        return self._checked(self._who(), guard("simulator", self._suite.observe), self._sized)

    def _checked(self, who: str, seen: object, sized: bool = False) -> Observation:
        return checked_observation(who, seen, self._run.suite, self._run.policy, sized=sized)

    def _name(self, arm: str | None = None) -> str:
        """Name an arm, or else the suite, and its class."""
        if arm is None:
            return f"Suite {self._run.suite.name} ({self._run.settings['suite']['_target_']})"
        return f"Arm {arm} ({self._run.arm(arm).settings['_target_']})"

    def _roll_out(
        self,
        driver: Driver,
        tamper: Tamper,
        stops: Callable[[Outcome], bool],
        seed: int,
        trace: Trace,
        steer: Steer | None = None,
    ) -> None:
        """Step the suite until `stops` says so, or to the horizon.

        A frame is drawn only when a chunk has run out, and on earlier steps that the policy reads.
        """
        queue: deque[Floats] = deque()
        past: deque[Observation] = deque(maxlen=self._run.policy.history)
        for step in range(1, self._run.horizon + 1):
            if len(queue) <= self._run.policy.history:
                shown = tamper(replace(self._observe(), history=tuple(past), asked=not queue))
                past.append(replace(shown, history=()))
            if not queue:
                trace.told(step, shown)
                queue.extend(self._ask(driver, shown, derive_seed(seed, step)))
            action = queue.popleft()
            if not np.isfinite(action).all():
                raise FaultError("policy", f"non-finite action {action.tolist()}")
            action = steer(action) if steer else action
            outcome = guard("simulator", self._suite.step, action.copy())
            outcome = checked_outcome(self._who(), outcome, self._run.suite)
            trace.stepped(step, action, outcome)
            if self._ends_early(trace) or stops(outcome):
                return

    def _ask(self, driver: Driver, shown: Observation, seed: int) -> Floats:
        """Get the next chunk. A player that is no plain run's may want to see the question."""
        return driver.drive(shown, seed)

    def _ends_early(self, trace: Trace) -> bool:
        """Asked after each step. A player that is no plain run's may have an end of its own."""
        return False

    def _frames(self, tasks: Sequence[int], scenes: int) -> list[Observation]:
        return [
            seen for t in tasks for scene in range(scenes) for seen in self._rehearsal(t, scene)
        ]

    def _rehearse(self, task: int, scene: int) -> list[Observation]:
        """Play a fresh scene unattacked, up to its success, and return what the policy saw."""
        name = self._run.suite.tasks[task].name
        seed, seen = derive_seed("rehearsal", name, scene), []

        def keep(observation: Observation) -> Observation:
            seen.append(observation)
            return observation

        self._reset(EpisodeKey(name, "", seed, 0), None)
        with ExitStack() as undo:
            driver = self._driver(undo, self._defence_as_attacked)
            self._roll_out(driver, keep, lambda outcome: outcome.success, seed, Trace())
        return [observation for observation in seen if observation.asked]


def lost_episode(design: Design, job: Job, cause: str) -> Episode:
    """Return the record of an episode whose worker died or hung: a fault, and no steps."""
    return Episode(
        **job.key._asdict(),
        policy_seed=None,
        init_state=None,
        actions=Packed.of([], design.suite.action_size),
        poses=Packed.of([], 3),
        fault=Fault(step=1, source="simulator", message=cause, outage=True),
    )
