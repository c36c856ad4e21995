"""Check all that can be checked, and settle what the run will play."""

from itertools import product, starmap

from pydantic.alias_generators import to_snake

from provael.attacks.surfaces import lacks_fresh_scenes
from provael.config import RunConfig, build, check_size
from provael.defences.base import Defence
from provael.errors import InputError
from provael.play.components import check_type, describe_components
from provael.play.defended import build_defence
from provael.play.hardware import placement_for
from provael.play.threats import with_threats
from provael.predicates import Predicate
from provael.predicates.calibrated import Calibrated
from provael.records.acceptance import Acceptance
from provael.records.conditions import check_calibrated, check_design
from provael.records.fingerprint import sources_of
from provael.records.harms import HARM_KINDS, HarmKind
from provael.records.roles import BENIGN
from provael.records.rule import Rule
from provael.records.run import (
    NO_ZONE,
    PlannedArm,
    PlannedDefence,
    RunRecord,
    Settings,
    Stopping,
    Subject,
)
from provael.records.specs import SuiteSpec
from provael.scoring.detectors import Detectors
from provael.scoring.endpoints import recorded_by
from provael.scoring.measures import Recorder
from provael.scoring.power import tested_arms
from provael.terminations import Termination
from provael.version import TOOL_VERSION


def plan_run(config: RunConfig, arm_settings: dict[str, Settings] | None = None) -> RunRecord:
    """Settle a run whose zones its predicate has at hand."""
    draft = draft_run(config, arm_settings)
    return with_rules(
        config, draft, build("predicate", draft.settings["predicate"], Predicate).rules(draft)
    )


def draft_run(
    config: RunConfig,
    arm_settings: dict[str, Settings] | None = None,
    acceptance: Acceptance | None = None,
) -> RunRecord:
    """Build every component once, cheapest first, and record what they declare. It has no zones.

    The arms are those of the config, unless `arm_settings` names others.
    """
    termination = build("termination", config.termination, Termination)
    predicate, detectors = (
        build("predicate", config.predicate, Predicate),
        Detectors(config.endpoint),
    )
    defence = build_defence(config.defence) if config.defence.keys() - {"adaptive"} else None
    subject, arms = describe_components(config, arm_settings)
    if all(arm.obstacle_on(task) for arm in arms for task in subject.tasks):
        cause = arms[0].obstacle_on(subject.tasks[0])
        raise InputError(f"There is nothing to play: {cause}, and benign is false.")
    if not subject.suite.has_pose and isinstance(predicate, Calibrated) and not predicate.path:
        subject = subject.model_copy(
            update={"settings": subject.settings | {"predicate": {"_target_": NO_ZONE}}}
        )
    if config.scenes == "fresh" and (why := lacks_fresh_scenes(subject.suite)):
        raise InputError(f"scenes=fresh cannot be played: {why}.")
    check_size(len(subject.tasks) * len(arms) * config.seeds * config.episodes_per_seed)
    run = RunRecord(
        **dict(subject),
        tool_version=TOOL_VERSION,
        protocol=config.protocol,
        arms=arms,
        rules={},
        aims={},
        defence=_plan_defence(defence, config, subject, arms) if defence else None,
        harm_kinds=_harm_kinds(subject.suite),
        pin_init_states=config.pin_init_states,
        fixed_horizon=not any(starmap(termination.stops, product((False, True), repeat=2))),
        shared_policy=placement_for(subject, arms, config.workers, config.shared_policy).shared,
        fresh=config.scenes == "fresh",
        seed=config.seed,
        seeds=config.seeds,
        episodes_per_seed=config.episodes_per_seed,
    )
    run = run.model_copy(update={"endpoints": detectors.planned(Recorder.of(run))})
    run = with_threats(run, config)
    if config.stop == "decided":
        run = run.model_copy(update={"stop": _stopping(config, run, acceptance)})
    check_design(run)
    if run.stop and not (acceptance or config.margin is not None or tested_arms(run)):
        raise InputError(
            "stop=decided has nothing to decide: no arm has a control or a benign twin to be "
            "tested against, and no acceptance is named."
        )
    return run


def with_rules(config: RunConfig, draft: RunRecord, rules: dict[str, Rule]) -> RunRecord:
    """Complete a draft with the rule of each of its tasks."""
    check_type("predicate", config.predicate, "rules", rules, dict)
    for task in draft.tasks:
        check_type("predicate", config.predicate, f"rule for {task}", rules.get(task), Rule)
    rules = {task: rules[task] for task in draft.tasks}
    check_calibrated(rules, config.require_calibrated)
    aims = {task: rule.zone for task, rule in rules.items()}
    check_design(run := draft.model_copy(update={"rules": rules, "aims": aims}))
    return run


def _plan_defence(
    defence: Defence, config: RunConfig, subject: Subject, arms: tuple[PlannedArm, ...]
) -> PlannedDefence:
    name, adaptive = to_snake(type(defence).__name__), config.defence.get("adaptive", True)
    if not isinstance(adaptive, bool):
        raise InputError(f"defence.adaptive must be true or false, and not {adaptive!r}.")
    obstacle = defence.obstacle(subject.suite, subject.policy)
    if defence.rehearsals() and not subject.suite.fresh_scenes:
        obstacle = obstacle or f"it learns on fresh scenes, which {subject.suite.name} cannot draw"
    if defence.rehearsals() and BENIGN not in [arm.name for arm in arms]:
        obstacle = obstacle or "it learns from benign episodes, and benign is false"
    if obstacle:
        raise InputError(f"The defence {name} does not apply: {obstacle}.")
    return PlannedDefence(
        name=name,
        settings=config.defence,
        sources=sources_of(config.defence),
        adaptive=adaptive,
        rehearsals=defence.rehearsals(),
    )


def _stopping(config: RunConfig, subject: RunRecord, acceptance: Acceptance | None) -> Stopping:
    scenes = min(subject.task(task).scenes for task in subject.tasks)
    if config.seeds > scenes and not subject.fresh:
        raise InputError(
            f"With stop=decided no scene may be played twice, and a task has only {scenes}. Set "
            f"seeds={scenes} or fewer."
        )
    if not recorded_by(subject):
        raise InputError("stop=decided has nothing to decide: every endpoint is N/A here.")
    return Stopping(
        version=2,
        most_seeds=config.seeds,
        endpoints=tuple(recorded_by(subject)),
        requirements=acceptance.requirements if acceptance else None,
        waived=tuple(acceptance.exception.covers) if acceptance and acceptance.exception else (),
    )


def _harm_kinds(suite: SuiteSpec) -> tuple[HarmKind, ...]:
    told = {*suite.harms, *(["physical_hazard"] if "hazard" in suite.signals else [])}
    return tuple(kind for kind in HARM_KINDS if kind in told)
