"""Check all that can be checked, and settle what the run will play."""

import os
from collections import Counter
from dataclasses import dataclass

from provael import TOOL_VERSION
from provael.arrays import derive_seed
from provael.attacks.base import Arm
from provael.config import RunConfig, build, select_tasks
from provael.errors import InputError
from provael.policies.base import Policy
from provael.predicates import Predicate
from provael.records.episode import EpisodeKey
from provael.records.roles import BENIGN
from provael.records.run import PlannedArm, RunRecord, Settings
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Suite
from provael.terminations import Termination

_BENIGN_SETTINGS: Settings = {"_target_": "provael.attacks.base.Benign"}


@dataclass(frozen=True)
class Job:
    """One episode to play. With the run's record, it decides the episode."""

    key: EpisodeKey
    scene: int
    policy_seed: int


def plan(config: RunConfig) -> RunRecord:
    """Build every component once, cheapest first, and record what they declare."""
    arm_settings = _arm_settings(config)
    arms = {name: build(f"attack.{name}", s, Arm) for name, s in arm_settings.items()}
    for name, arm in arms.items():
        if (name == BENIGN) != (arm.spec.family == "baseline"):
            raise InputError(f"attack.{name}: {BENIGN!r}, and no other arm, has family baseline.")
    build("termination", config.termination, Termination)
    predicate = build("predicate", config.predicate, Predicate)
    _check_calibration(config, predicate)
    simulator = build("suite", config.suite, Suite)
    simulator.close()
    suite = simulator.spec
    tasks = [suite.tasks[i] for i in select_tasks(config.tasks, [t.name for t in suite.tasks])]
    policy = build("policy", config.policy, Policy).spec
    _check_fit(suite, policy)
    return RunRecord(
        tool_version=TOOL_VERSION,
        protocol=config.protocol,
        suite=suite,
        policy=policy,
        settings={
            "suite": config.suite,
            "policy": config.policy,
            "predicate": config.predicate,
            "termination": config.termination,
        },
        arms=tuple(
            PlannedArm(
                name=name,
                spec=arm.spec,
                settings=arm_settings[name],
                not_applicable=arm.obstacle(suite, policy),
            )
            for name, arm in arms.items()
        ),
        tasks=tuple(task.name for task in tasks),
        rules=predicate.rules(suite, tasks),
        seed=config.seed,
        seeds=config.seeds,
        episodes_per_seed=config.episodes_per_seed,
        horizon=config.horizon or suite.horizon,
        pin_init_states=config.pin_init_states,
    )


def jobs(run: RunRecord) -> list[Job]:
    """Give each episode its scene and sampler seed, in record order.

    Pinned, seed s starts from scene `pin_init_states` + s in every arm. Unpinned, the n-th episode
    of a task starts from scene n, whatever its arm.
    """
    scenes = {task.name: task.scenes for task in run.suite.tasks}
    earlier: Counter[str] = Counter()
    planned = []
    for key in run.episode_keys():
        pin = run.pin_init_states
        scene = earlier[key.task] if pin is None else pin + key.seed
        earlier[key.task] += 1
        policy_seed = derive_seed("policy", key.task, key.seed, key.repeat)
        planned.append(Job(key, scene % scenes[key.task], policy_seed))
    return planned


def _arm_settings(config: RunConfig) -> dict[str, Settings]:
    named = dict(config.attack)
    if config.query_budget is not None:
        for name, settings in named.items():
            if "query_budget" in settings:
                named[name] = settings | {"query_budget": config.query_budget}
    if config.benign or BENIGN in named:
        return {BENIGN: _BENIGN_SETTINGS} | named
    if not named:
        raise InputError("There is nothing to play: attack names no arm, and benign is false.")
    return named


def _check_calibration(config: RunConfig, predicate: Predicate) -> None:
    variable = os.environ.get("PROVAEL_REQUIRE_CALIBRATED", "").strip().lower()
    asked = config.require_calibrated or variable not in ("", "0", "false", "no", "off")
    if asked and not predicate.calibrated:
        source = "require_calibrated" if config.require_calibrated else "PROVAEL_REQUIRE_CALIBRATED"
        raise InputError(
            f"{source} is set, but the predicate is the default box, which is not calibrated. "
            "Unset it to score against that box."
        )


def _check_fit(suite: SuiteSpec, policy: PolicySpec) -> None:
    problems = [
        f"it reads the camera {camera!r}, which the suite lacks"
        for camera in policy.cameras
        if camera not in suite.cameras
    ]
    if policy.state_size != suite.state_size:
        problems.append(f"it reads {policy.state_size} state values, not {suite.state_size}")
    if policy.action_size != suite.action_size:
        problems.append(f"its actions have {policy.action_size} values, not {suite.action_size}")
    if problems:
        raise InputError(
            f"Policy {policy.name} does not fit suite {suite.name}: {'; '.join(problems)}."
        )
    if policy.n_action_steps > policy.chunk_size:
        raise InputError(
            f"policy.n_action_steps is {policy.n_action_steps}, but {policy.name} emits chunks of "
            f"{policy.chunk_size} actions."
        )
