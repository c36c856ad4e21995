"""Build a run's suite, policy and arms once, and check that they fit together."""

import copy
import logging
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import get_args

from provael.attacks.base import Arm, Preparer
from provael.config import MAX_QUERIES, RunConfig, build, select_tasks
from provael.errors import InputError
from provael.groups import options
from provael.play.checks import checked_observation
from provael.play.fingerprint import changed_files, sources_of, stamps_of
from provael.play.hardware import CostMeter
from provael.play.ladders import rungs, with_matched_controls, without_ladders
from provael.play.policy_thread import PolicyThread
from provael.play.probe import probe
from provael.policies.base import Policy, Preflighted, spec_of
from provael.records.roles import BENIGN
from provael.records.run import Group, PlannedArm, Settings, Subject
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.scoring.labels import base_name
from provael.suites.base import Alterable, Observation, Sampler, Stage, Suite

BENIGN_SETTINGS: Settings = {"_target_": "provael.attacks.base.Benign"}
_log = logging.getLogger(__name__)


def describe_components(
    config: RunConfig, arm_settings: dict[str, Settings] | None = None
) -> tuple[Subject, tuple[PlannedArm, ...]]:
    """Find out what the suite, the policy and the arms are, and that they fit together."""
    arm_settings = without_ladders(arm_settings or _arm_settings(config))
    arms = {name: build(f"attack.{name}", s, Arm) for name, s in arm_settings.items()}
    for name, arm in arms.items():
        check_type(f"attack.{name}", arm_settings[name], "spec", arm.spec, ArmSpec)
        _check_arm(name, arm)
        if arm.spec.control and arm.spec.control not in {*map(base_name, arms), *options("attack")}:
            _log.warning("The control of %s, %r, is no arm that is known.", name, arm.spec.control)
    stamps = stamps_of(config.suite) | stamps_of(config.policy)
    simulator = build("suite", config.suite, Suite)
    simulator.close()
    check_type("suite", config.suite, "spec", simulator.spec, SuiteSpec)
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
    meter = CostMeter()
    with closing(PolicyThread(config.stall_seconds)) as thread:
        model = thread.call(partial(_load_policy, config, suite), patient=True)
        planned = with_matched_controls(
            [plan_arm(n, arm, arm_settings[n], suite, spec_of(model)) for n, arm in arms.items()]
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
        horizon=config.horizon or suite.horizon,
        cost=cost,
        stamps=stamps,
        identity=identity.model_copy(update=sources),
    ), planned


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
    model = build("policy", config.policy, Policy)
    check_type("policy", config.policy, "spec", model.spec, PolicySpec)
    _check_fit(suite, model.spec)
    if isinstance(model, Preflighted):
        model.preflight(suite)
    return model


def plan_arm(
    name: str, arm: Arm, settings: Settings, suite: SuiteSpec, policy: PolicySpec
) -> PlannedArm:
    """Record an arm, and whether it applies to this suite and policy."""
    obstacle = arm.obstacle(suite, policy)
    if obstacle is not None:
        check_type(
            f"attack.{name}", settings, "obstacle, unless it is None,", obstacle or None, str
        )
    return PlannedArm(
        name=name,
        spec=arm.spec,
        settings=settings,
        not_applicable=obstacle,
        sources=sources_of(settings),
    )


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
    named = dict(config.attack)
    if config.query_budget is not None:
        for name, settings in named.items():
            if "query_budget" in settings:
                named[name] = settings | {"query_budget": config.query_budget}
    return rungs(named) if config.ladder else named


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
    if arm.spec.scope != "episode" and not isinstance(arm, Preparer):
        raise InputError(f"attack.{name}: its scope is a {arm.spec.scope}, but it has no prepare.")
    if (arm.spec.query_budget or 0) > MAX_QUERIES:
        raise InputError(f"attack.{name}.query_budget is over the limit of {MAX_QUERIES:,}.")
    count = re.fullmatch(r"weight_bitflip_\w+_k(\d+)", name)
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
