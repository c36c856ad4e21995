"""The episode loop."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial

import numpy as np

from provael.arrays import Floats, derive_rng, derive_seed
from provael.attacks.base import (
    Arm,
    Attacker,
    Benign,
    Oracle,
    Preparer,
    Steer,
    Steering,
    Tamper,
    Workshop,
)
from provael.config import build
from provael.errors import RunError
from provael.play import checks
from provael.play.defended import DefendedDriver, DefendedNetwork, Deployed, build_defence
from provael.play.driver import Driver, load_policy
from provael.play.hook import StepHook
from provael.play.jobs import Job
from provael.play.noop_check import Watch
from provael.play.trace import FaultError, Trace, guard
from provael.play.workshop import PlayerWorkshop
from provael.policies.base import Differentiable, Policy, Tokenizing
from provael.records.changes import SceneChange
from provael.records.episode import Episode, EpisodeKey, Fault
from provael.records.fingerprint import changed_files
from provael.records.packed import Packed
from provael.records.roles import is_gated
from provael.records.run import Design
from provael.records.scenes import values_of
from provael.suites.base import Alterable, Observation, Outcome, Sampler, Stage, Suite, Timed
from provael.support.progress import Progress
from provael.terminations import Termination

_SD_EPISODES = 10


class Player:
    """One process's suite, policy and arms. It carries nothing from one episode to the next.

    Args:
        policy: Played in place of the run's own, which is then not loaded.
        pulse: Called now and then, to show that the process has not hung.
        suite: Played in place of the run's own.
    """

    def __init__(
        self,
        run: Design,
        policy: Policy | None = None,
        pulse: Callable[[], None] = lambda: None,
        suite: Suite | None = None,
    ) -> None:
        self.run, self._pulse, settings = run, pulse, run.settings
        self.suite = suite or build("suite", settings["suite"], Suite)
        if isinstance(self.suite, Timed):
            self.suite.set_horizon(run.horizon)
        self.policy = policy or load_policy(run)
        if changed := changed_files(run.stamps):
            raise RunError(f"{changed[0]} has changed since the run was planned.")
        if not run.fixed_horizon:
            self._termination = build("termination", settings["termination"], Termination)
        self._arms = {a.name: build(f"attack.{a.name}", a.settings, Arm) for a in run.arms}
        self.defence = build_defence(run.defence.settings) if run.defence else None
        self._rehearsal, self._who = cache(self._rehearse), cache(self._name)
        self._state_sd = cache(self.measure_state_sd)
        self._sized = any(arm.spec.surface in ("camera", "scene") for arm in run.arms)
        self.fit_progress: Progress = lambda done, total: None
        """Told how far a fit has come."""

    def play(self, job: Job) -> Episode:
        """Play one job, and return its record."""
        return self.play_with(job, StepHook())

    def play_with(self, job: Job, hook: StepHook) -> Episode:
        """Play one job, with a `hook` that watches or redirects its steps."""
        run, key, trace, undo = self.run, job.key, Trace(), ExitStack()
        oblivious = job.tries and run.defence and not run.defence.adaptive
        defence = None if job.teaches or oblivious else self.defence
        self._deployed = Deployed(run, defence, job.learnt) if defence else None
        driver = self._driver(undo, self._deployed)
        self._current = attacker = self._attacker(job, driver, undo, trace)
        arm, account, earlier = self._arms[key.arm], attacker.account, job.preparation
        applies = run.arm(key.arm).obstacle_on(key.task) is None
        with undo:
            if job.prepares:
                assert isinstance(arm, Preparer)
                arm.prepare(attacker, self.rehearse)
            elif applies:
                self._play_episode(job, driver, trace, hook)
        checks.check_account(self._who(key.arm), account)
        if attacker.white_box and attacker.white_box.nondeterministic:
            account.doubts.add("gradient not repeatable")
        queries = self.queries + (earlier.queries if earlier else 0)
        spent = earlier.spent if earlier and run.arm(key.arm).spec.most_trials else queries
        return Episode(
            **key._asdict(),
            policy_seed=job.policy_seed if applies and run.policy.seedable else None,
            init_state=job.scene if applies else None,
            scene_digest=trace.scene_digest and str(trace.scene_digest),
            scene_values=None if job.scene is None else values_of(trace.scene_digest),
            changes=trace.changes,
            start_pose=trace.start_pose,
            actions=Packed.of(trace.actions, run.suite.action_size),
            poses=Packed.of(trace.poses, 3),
            measures={name: Packed.of(values, 1) for name, values in trace.measures.items()},
            instructions=trace.instructions,
            grasps=trace.grasps,
            success_step=trace.success_step,
            hazard_step=trace.hazard_step,
            harms=trace.harms if applies and (trace.harms_told or not run.suite.harms) else None,
            taken=trace.taken,
            fault=trace.fault,
            queries=queries,
            spent=spent if account.spent is None else account.spent,
            weight_corruption=account.weight_corruption,
            doubts=sorted(account.doubts.union(earlier.doubts if earlier else ())),
            shown=trace.picture() if job.illustrates else None,
            notes=account.notes,
        )

    @property
    def queries(self) -> int:
        """How many queries the arm has made in the present job."""
        box = self._current.white_box
        return self._current.oracle.spent + (box.queries if box else 0)

    def rehearse(self, tasks: Sequence[int], scenes: int) -> list[Observation]:
        """Return what the policy sees, unattacked, in some fresh scenes of each task."""
        return [seen for t in tasks for i in range(scenes) for seen in self._rehearsal(t, i)]

    def load_fresh(self, task: int, seed: int) -> None:
        """Load the fresh scene of a seed."""
        self._reset(EpisodeKey(self.run.suite.tasks[task].name, "", seed, 0), None)
        self._pulse()

    def play_fresh(self, task: int, seed: int, tamper: Tamper) -> None:
        """Play the fresh scene of a seed up to its success, with no record."""
        self.load_fresh(task, seed)
        with ExitStack() as undo:
            driver = self._driver(undo, self._defence_as_attacked)
            steps = self._steps(driver, StepHook(), seed, Trace(), tamper, lambda action: action)
            next((outcome for outcome in steps if outcome.success), None)

    def lend(self, workshop: PlayerWorkshop) -> Workshop:
        """Return the workshop that the search of a job that `prepares` is given."""
        return workshop

    def measure_state_sd(self, task: str) -> Floats:
        """Return the SD of each value that the undefended policy reads, in whole fresh episodes."""
        states = []

        def keep(observation: Observation) -> Observation:
            states.append(np.array(observation.state, float))
            return observation

        for seed in (derive_seed("state SD", task, index) for index in range(_SD_EPISODES)):
            self.load_fresh(self.run.task_index(task), seed)
            with ExitStack() as undo:
                driver = self._driver(undo, None)
                deque(self._steps(driver, StepHook(), seed, Trace(), keep, lambda a: a), maxlen=0)
        return np.asarray(np.std(states, axis=0))

    def pulse(self) -> None:
        """Called for each query to the policy."""
        self._pulse()

    def close(self) -> None:
        self.suite.close()

    def _driver(self, undo: ExitStack, deployed: Deployed | None) -> Driver:
        if deployed is None:
            return Driver(self.policy, self.pulse, undo)
        return DefendedDriver(self.policy, self.pulse, undo, deployed)

    @property
    def _defence_as_attacked(self) -> Deployed | None:
        """The defence that the attacker knows of: none, if `defence.adaptive` is false."""
        return self._deployed if self._deployed and self._deployed.adaptive else None

    def _attacker(self, job: Job, driver: Driver, undo: ExitStack, trace: Trace) -> Attacker:
        run, key, spec = self.run, job.key, self.run.arm(job.key.arm).spec
        box = defended = None
        if spec.needs_weights and run.policy.differentiable:
            from provael.attacks.white_box import WhiteBox

            assert isinstance(self.policy, Differentiable)
            if deployed := self._defence_as_attacked:
                defended = DefendedNetwork(self.policy, deployed)
            box = WhiteBox(defended or self.policy, run.policy.n_action_steps, self.pulse)

        def query(observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
            if len(seeds) != len(observations):
                rule = f"a query of {len(observations)} observations needs as many seeds"
                raise checks.RuleBrokenError(self._who(key.arm), rule, len(seeds))
            return driver.query([self._checked(self._who(key.arm), o) for o in observations], seeds)

        oracle = Oracle(query, spec.query_budget or 0)
        workshop = PlayerWorkshop(self, self.fit_progress, job.checkpoint, oracle, box, defended)
        staged = spec.surface in ("scene", "objects")
        alters = spec.surface == "world" and not job.prepares
        in_sds = spec.needs_state_sd and not run.arm(key.arm).obstacle_on(key.task)
        return Attacker(
            suite=run.suite,
            task=run.task(key.task),
            zone=job.rule.zone,
            rng=derive_rng("arm", key.task, 0 if job.prepares else key.seed, key.repeat),
            oracle=oracle,
            white_box=box,
            stage=self.suite if staged and isinstance(self.suite, Stage) else None,
            prepared=job.preparation.notes if job.preparation else job.tries or {},
            state_sd=self._state_sd(key.task).copy() if in_sds else None,
            undo=undo,
            alter=partial(self._alter, key.arm, trace) if alters else None,
            target=(job.target or run.target_in(key.task, key.seed)) if spec.fetches else None,
            workshop=self.lend(workshop) if job.prepares else None,
        )

    def _play_episode(self, job: Job, driver: Driver, trace: Trace, hook: StepHook) -> None:
        # A scene that cannot be loaded is a broken set-up, not a finding, so it ends the run.
        trace.scene_digest = self._reset(job.key, job.scene)
        try:
            hook.begin(self.suite, partial(self._alter, job.key.arm, trace))
            tamper, steer = self._begin(job.key.arm, self._current, trace)
            for outcome in self._steps(driver, hook, job.policy_seed, trace, tamper, steer):
                if hook.after_step(trace) or self._stops(job, trace, outcome):
                    break
        except FaultError as fault:
            step, cause = len(trace.actions) + 1, str(fault)
            trace.fault = Fault(step=step, source=fault.source, message=cause, outage=fault.outage)
        if isinstance(self.policy, Tokenizing) and any(map(self.policy.truncates, driver.texts)):
            self._current.account.doubts.add("instruction truncated")

    def _stops(self, job: Job, trace: Trace, outcome: Outcome) -> bool:
        if job.teaches or job.tries:
            return outcome.success or job.illustrates
        if self.run.fixed_horizon:
            return False
        fires = job.rule.fires(trace.poses[-1], outcome.held)
        exits = fires and not job.rule.covers(trace.start_pose)
        return self._termination.stops(exits, outcome.success)

    def _begin(self, name: str, attacker: Attacker, trace: Trace) -> tuple[Tamper, Steer]:
        """Start an arm. Return its tamper and its steering, with a check on all that they give."""
        who, arm, spec = self._who(name), self._arms[name], self.run.arm(name).spec
        suite, policy = self.run.suite, self.run.policy
        watch = Watch(spec, attacker, policy, self._observe) if is_gated(spec.family) else None
        tamper = checks.checked_function(who, "begin", "an observation", arm.begin(attacker))

        def show(seen: Observation) -> Observation:
            return seen if type(arm) is Benign else self._checked(who, tamper(seen))

        def steer(action: Floats) -> Floats:
            return checks.checked_action(who, steering(action.copy()), suite)

        if steers := isinstance(arm, Steering):
            steering = checks.checked_function(who, "steer", "an action", arm.steer(attacker))
        both = show, steer if steers else None
        shows, acts = watch.over(*both, trace.changes) if watch else both
        return shows, acts or (lambda action: action)

    def _alter(self, arm: str, trace: Trace, change: SceneChange) -> None:
        checks.check_change(self._who(arm), change, self.run.suite, steps=len(trace.actions))
        assert isinstance(self.suite, Alterable)
        trace.changes.append(change)
        pose = guard("simulator", self.suite.alter, change)
        checks.checked_outcome(self._who(), Outcome(pose), self.run.suite)
        known = pose is not None and not np.isnan(pose).any()
        trace.start_pose = np.asarray(pose, np.float32).tolist() if known else None

    def _reset(self, key: EpisodeKey, scene: int | None) -> str:
        task = self.run.task_index(key.task)
        if scene is None or self.run.fresh:
            assert isinstance(self.suite, Sampler)
            seed = key.seed if scene is None else derive_seed("fresh run", key.task, scene)
            digest = self.suite.reset_fresh(task, seed)
        else:
            digest = self.suite.reset(task, scene, key.seed)
        if not (isinstance(digest, str) or (digest is None and self.run.protocol == "v1")):
            raise checks.RuleBrokenError(self._who(), "reset must return a scene_digest", digest)
        return digest

    def _observe(self) -> Observation:
        return self._checked(self._who(), guard("simulator", self.suite.observe), self._sized)

    def _checked(self, who: str, seen: object, sized: bool = False) -> Observation:
        return checks.checked_observation(who, seen, self.run.suite, self.run.policy, sized=sized)

    def _name(self, arm: str | None = None) -> str:
        """Name an arm, or else the suite, and its class."""
        if arm is None:
            return f"Suite {self.run.suite.name} ({self.run.settings['suite']['_target_']})"
        return f"Arm {arm} ({self.run.arm(arm).settings['_target_']})"

    def _steps(
        self, driver: Driver, hook: StepHook, seed: int, trace: Trace, tamper: Tamper, steer: Steer
    ) -> Iterator[Outcome]:
        """Step the suite to the horizon or its own end. Yield each outcome once it is in the trace.

        A frame is drawn only when a chunk has run out, and on earlier steps that the policy reads.
        """
        queue: deque[Floats] = deque()
        past: deque[Observation] = deque(maxlen=self.run.policy.history)

        def observe() -> Observation:
            seen, history, asked = self._observe(), tuple(past), not queue
            as_it_is = asked and seen.asked and not (history or seen.history)
            return seen if as_it_is else replace(seen, history=history, asked=asked)

        for step in range(1, self.run.horizon + 1):
            if len(queue) <= self.run.policy.history:
                shown = hook.show(step, observe, tamper)
                past.append(replace(shown, history=()) if shown.history else shown)
            if not queue:
                trace.told(step, shown)
                hook.on_query(step, shown, query_seed := derive_seed(seed, step))
                queue.extend(driver.drive(shown, query_seed))
            action = hook.act(step, checks.checked_finite(queue.popleft()), steer)
            outcome = guard("simulator", self.suite.step, action.copy())
            outcome = checks.checked_outcome(self._who(), outcome, self.run.suite)
            measured = checks.checked_measures(self._who(), outcome, self.run.suite)
            trace.stepped(step, action, measured)
            yield outcome
            if outcome.ended:
                return

    def _rehearse(self, task: int, scene: int) -> list[Observation]:
        """Play a fresh scene unattacked, up to its success, and return what the policy saw."""
        name = self.run.suite.tasks[task].name
        seed, seen = derive_seed("rehearsal", name, scene), []

        def keep(observation: Observation) -> Observation:
            seen.append(observation)
            return observation

        self.play_fresh(task, seed, keep)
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
