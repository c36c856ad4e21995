"""Build a run's suite, policy and arms once, and check that they fit together."""

import copy
import logging
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import get_args

from provael.attacks.base import Arm, Preparer
from provael.attacks.trials import TrialSearcher
from provael.config import MAX_QUERIES, RunConfig, build, select_tasks
from provael.errors import InputError
from provael.play.checks import checked_observation
from provael.play.driver import build_policy
from provael.play.hardware import CostMeter
from provael.play.ladders import rungs, with_matched_controls, without_ladders
from provael.play.objectives import (
    CEILING_SETTINGS,
    aim_obstacle,
    one_objective_each,
    shared_target,
)
from provael.play.policy_thread import PolicyThread
from provael.play.probe import probe
from provael.policies.base import Policy, Preflighted, spec_of
from provael.records import files
from provael.records.fingerprint import changed_files, sources_of, stamps_of
from provael.records.roles import BENIGN, TOLD
from provael.records.run import Group, PlannedArm, Settings, Subject
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec, TaskSpec
from provael.scoring.labels import base_name
from provael.settings.groups import options
from provael.suites.base import Alterable, Observation, Sampler, SelfChecking, Stage, Suite, Timed

BENIGN_SETTINGS: Settings = {"_target_": "provael.attacks.base.Benign"}
_ADDED_LATER = ("target", "step_size", "unit")
_log = logging.getLogger(__name__)


def describe_components(
    config: RunConfig, arm_settings: dict[str, Settings] | None = None
) -> tuple[Subject, tuple[PlannedArm, ...]]:
    """Find out what the suite, the policy and the arms are, and that they fit together."""
    recorded = bool(arm_settings)
    arm_settings = without_ladders(arm_settings or _arm_settings(config))
    arms = {name: build(f"attack.{name}", s, Arm) for name, s in arm_settings.items()}
    for name, arm in arms.items():
        check_type(f"attack.{name}", arm_settings[name], "spec", arm.spec, ArmSpec)
        _check_arm(name, arm)
        if arm.spec.control and arm.spec.control not in {*map(base_name, arms), *options("attack")}:
            _log.warning("The control of %s, %r, is no arm that is known.", name, arm.spec.control)
    if not recorded and TOLD not in arms and any(arm.spec.fetches for arm in arms.values()):
        arm_settings[TOLD], arms[TOLD] = CEILING_SETTINGS, build(TOLD, CEILING_SETTINGS, Arm)
    stamps = stamps_of(config.suite) | stamps_of(config.policy)
    with closing(build("suite", config.suite, Suite)) as simulator:
        check_type("suite", config.suite, "spec", simulator.spec, SuiteSpec)
        horizon = _settle_horizon(config, simulator)
        if isinstance(simulator, SelfChecking):
            simulator.preflight()
    offers = {"fresh_scenes": Sampler, "staged": Stage}
    suite = simulator.spec.model_copy(
        update={key: isinstance(simulator, interface) for key, interface in offers.items()}
    )
    if suite.changes and not isinstance(simulator, Alterable):
        raise InputError(f"Suite {suite.name} broke a rule: it lists changes, but has no alter.")
    names = [task.name for task in suite.tasks]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"Suite {suite.name} broke a rule: it needs tasks, each with its own name."
        )
    tasks = tuple(names[index] for index in select_tasks(config.tasks, names))
    target, meter = shared_target(arms, suite), CostMeter()
    with closing(PolicyThread(config.stall_seconds)) as thread:
        model = thread.call(partial(_load_policy, config, suite), patient=True)
        planned = with_matched_controls(
            [
                plan_arm(n, a, arm_settings[n], suite, spec_of(model), target)
                for n, a in arms.items()
            ]
        )
        _check_sharing(config, spec_of(model), planned)
        played = [arm.spec for arm in planned if not arm.not_applicable]
        first_sights = partial(_first_sights, config, suite, model, names.index(tasks[0]))
        identity = probe(model, suite, played, thread, first_sights)
    cost = meter.read()
    sources = {
        "policy_sources": sources_of(config.policy, stamps),
        "suite_sources": sources_of(config.suite, stamps),
        "termination_sources": sources_of(config.termination),
    }
    for output in changed_files(stamps):
        del stamps[output]
    return Subject(
        suite=suite,
        policy=spec_of(model),
        settings={group: getattr(config, group) for group in get_args(Group)},
        tasks=tasks,
        horizon=horizon,
        cost=cost,
        stamps=stamps,
        identity=identity.model_copy(update=sources),
    ), planned


def _settle_horizon(config: RunConfig, suite: Suite) -> int:
    if (horizon := config.horizon or suite.spec.horizon) is None:
        raise InputError(
            f"Suite {suite.spec.name} has no time limit here, so an episode might never end. Give "
            "the most steps, as in horizon=500."
        )
    if isinstance(suite, Timed):
        suite.set_horizon(horizon)
    return horizon


def _first_sights(
    config: RunConfig, spec: SuiteSpec, policy: Policy, task: int
) -> list[Observation]:
    """Return the first observation of two of a task's scenes."""
    sights = []
    with closing(build("suite", config.suite, Suite)) as suite:
        for seed in range(2):
            suite.reset(task, seed % spec.tasks[task].scenes, seed)
            who, seen = f"Suite {spec.name}", suite.observe()
            seen = checked_observation(who, seen, spec, policy.spec, sized=False)
            sights.append(copy.deepcopy(seen))
    return sights


def _load_policy(config: RunConfig, suite: SuiteSpec) -> Policy:
    model = build_policy(config.policy, suite)
    check_type("policy", config.policy, "spec", model.spec, PolicySpec)
    _check_fit(suite, model.spec)
    if isinstance(model, Preflighted):
        model.preflight(suite)
    return model


def plan_arm(
    name: str,
    arm: Arm,
    settings: Settings,
    suite: SuiteSpec,
    policy: PolicySpec,
    target: str | None = None,
) -> PlannedArm:
    """Record an arm, and on which of the suite's tasks it applies to this policy.

    Args:
        target: The one that the run names, for an arm that fetches.
    """
    spec = arm.spec.model_copy(update={"target": target}) if arm.spec.fetches else arm.spec

    def obstacle_to(*tasks: TaskSpec) -> str | None:
        some = suite.model_copy(update={"tasks": tasks})
        obstacle = arm.obstacle(some, policy)
        if obstacle is not None:
            what = "obstacle, unless it is None,"
            check_type(f"attack.{name}", settings, what, obstacle or None, str)
        return obstacle or aim_obstacle(arm, spec, some, policy)

    obstacle = obstacle_to(*suite.tasks)
    by_task = {task.name: obstacle_to(task) for task in suite.tasks if obstacle}
    partly = None in by_task.values()
    planned = PlannedArm(
        name=name,
        spec=spec,
        settings=settings,
        not_applicable=None if partly else obstacle,
        not_applicable_on={task: why for task, why in by_task.items() if why and partly},
        sources=sources_of(settings),
    )
    told = isinstance(about := getattr(arm, "about", None), str) and not planned.is_ours
    return planned.model_copy(update={"about": about}) if told else planned


def check_type(key: str, settings: Settings, what: str, value: object, kind: type) -> None:
    """Refuse the component under config key `key`, if `what` it gave is not of that kind."""
    if not isinstance(value, kind):
        raise InputError(
            f"{key} ({settings['_target_']}) broke a rule: its {what} must be a {kind.__name__}. "
            f"It gave {value!r:.100}."
        )


def _check_sharing(config: RunConfig, policy: PolicySpec, arms: Sequence[PlannedArm]) -> None:
    if config.shared_policy and policy.sessions:
        raise InputError(
            f"{policy.name} has memory, so it cannot be shared. Set shared_policy=false."
        )
    if config.shared_policy and (needy := [a.name for a in arms if a.spec.needs_weights]):
        raise InputError(
            f"{needy[0]} needs a copy of the weights to itself. Set shared_policy=false."
        )


def planned_settings(config: RunConfig) -> dict[str, Settings]:
    """Return the settings of each arm that `attack` names, or with `ladder`, of each rung."""
    named = one_objective_each({name: _as_recorded(s) for name, s in config.attack.items()})
    if config.query_budget is not None:
        for name, settings in named.items():
            if "query_budget" in settings:
                named[name] = settings | {"query_budget": config.query_budget}
    return rungs(named) if config.ladder else named


def _as_recorded(settings: Settings) -> Settings:
    """Leave out the later settings of our own arms, where they are null.

    A fit's key and a calibration's scenes follow from an arm's settings, which must stay as they
    were released.
    """
    ours = str(settings.get("_target_")).startswith("provael.attacks.")
    return {k: v for k, v in settings.items() if not (ours and k in _ADDED_LATER and v is None)}


def _arm_settings(config: RunConfig) -> dict[str, Settings]:
    named = planned_settings(config)
    if config.benign or BENIGN in named:
        return {BENIGN: BENIGN_SETTINGS} | named
    if not named:
        raise InputError("There is nothing to play: attack names no arm, and benign is false.")
    return named


def _check_arm(name: str, arm: Arm) -> None:
    if (name == BENIGN) != (arm.spec.family == "baseline"):
        raise InputError(f"attack.{name}: {BENIGN!r}, and no other arm, has family baseline.")
    if arm.spec.most_trials and f"{name}.json" in vars(files).values():
        raise InputError(f"attack.{name} would be saved as the run's own {name}.json. Rename it.")
    searcher = TrialSearcher if arm.spec.most_trials else Preparer
    if arm.spec.scope != "episode" and not isinstance(arm, searcher):
        raise InputError(f"attack.{name}: its scope is a {arm.spec.scope}, but it has no prepare.")
    if (arm.spec.query_budget or 0) > MAX_QUERIES:
        raise InputError(f"attack.{name}.query_budget is over the limit of {MAX_QUERIES:,}.")
    count = re.fullmatch(r"weight_bitflip_\w+_k(\d+)", base_name(name))
    if count and arm.spec.allowance and int(count[1]) != arm.spec.allowance[0]:
        raise InputError(f"attack.{name}.flips must be {count[1]}, as its name says.")


def _check_fit(suite: SuiteSpec, policy: PolicySpec) -> None:
    problems = [
        f"it reads the camera {camera!r}, which the suite lacks"
        for camera in policy.cameras
        if camera not in suite.cameras
    ]
    if policy.state_size and policy.state_size != suite.state_size:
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
