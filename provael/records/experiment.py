"""What "the same experiment" means. Calibrations, resumes, merges and sweeps all ask here.

Each function returns *conditions*: named values that two records must agree on. One that only one
of them records is passed over, so a later release can add conditions and still open older files.
"""

from collections.abc import Mapping
from typing import Any

from provael.records.calibration import Calibration
from provael.records.differences import differences
from provael.records.identity import (
    ANSWERS,
    Answers,
    Identity,
    comparable,
    digests_outrank,
    tolerance_for,
)
from provael.records.run import Design, PlannedArm, RunRecord, Subject
from provael.records.schema8 import Preamble
from provael.records.targets import bystanders, names_a_bystander

Conditions = dict[str, Any]
DEPENDENCIES = "digest of the files outside the checkpoint"
_TOOL = "the tool that made them, whose arms share names but not texts"
_PLAYS_LIKE = dict.fromkeys(("0.2.0+harness", "0.3.0+harness"), "0.1.0+harness")
"""Each release that plays the very episodes that an earlier one did, given the same settings."""
_UNBOUND_AT_FIRST = {
    "policy settings": ("source", "host", "port", "timeout", "retries"),
    "suite settings": ("assets",),
}
"""The settings that release 0.1.0 left out of every calibration's binding, a plug-in's too."""


def disagreements(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """Describe how two records differ, in the conditions that both have."""
    shared = [name for name in ours if name in theirs]
    changes = [change for name in shared for change in differences(ours[name], theirs[name], name)]
    return [] if digests_outrank(changes, ours, theirs) else changes


def binding(subject: Subject) -> Conditions:
    """All that a benign episode's reach depends on, besides its task. Calibrations store it."""
    suite, policy = subject.suite, subject.policy
    return {
        "suite": suite.name,
        "policy": policy.name,
        "weights digest": policy.weights_digest,
        "processors digest": policy.processors_digest,
        **({DEPENDENCIES: policy.dependencies_digest} if policy.dependencies_digest else {}),
        "chunk length": policy.n_action_steps,
        "image size": suite.image_size,
        "simulator version": suite.simulator,
        "policy settings": subject.portable_settings("policy"),
        "suite settings": subject.portable_settings("suite"),
    }


def of_identity(identity: Identity | None, precision: str | None) -> Conditions:
    """A plug-in's code and files, and the policy's answers to the probe."""
    if identity is None:
        return {}
    conditions: Conditions = {
        "policy source": comparable(identity.policy_sources),
        "suite source": comparable(identity.suite_sources),
    }
    if identity.answers:
        answers = Answers(identity.answers, tolerance_for(precision))
        conditions[ANSWERS] = answers
    return conditions


def obstacles_to_using(calibration: Calibration, subject: Subject) -> list[str]:
    """Describe why a calibration is not of this policy and suite, if it is not."""
    theirs, ours, precision = dict(calibration.binding), binding(subject), subject.policy.precision
    for name, keys in _UNBOUND_AT_FIRST.items() if calibration.identity is None else ():
        ours[name] = {key: value for key, value in ours[name].items() if key not in keys}
    theirs |= of_identity(calibration.identity, precision)
    return disagreements(theirs, ours | of_identity(subject.identity, precision))


def of_subject(subject: Subject) -> Conditions:
    """The policy, the suite and the horizon."""
    policy = subject.policy
    code = policy.policy_class or subject.settings["policy"]["_target_"]
    return {
        "suite": subject.suite.name,
        "policy": policy.name,
        "policy digest": {
            "class": code,
            "weights": policy.weights_digest,
            "commit": policy.revision,
        },
        **binding(subject),
        **of_identity(subject.identity, policy.precision),
        "chunk size": policy.chunk_size,
        "policy checkpoint": policy.checkpoint,
        "precision": policy.precision,
        "evidence_state": subject.evidence_state,
        "horizon": subject.horizon,
    }


def of_design(design: Design) -> Conditions:
    """What all shards of an experiment share, whichever tasks, arms and seeds they play."""
    identity = design.identity
    return {
        _TOOL: "provael-harness",
        "protocol": design.protocol,
        **of_subject(design),
        "tool version": _PLAYS_LIKE.get(design.tool_version, design.tool_version),
        "defence": design.defence and design.defence.name,
        "defence settings": design.defence and design.defence.model_dump(exclude={"name"}),
        "stop": design.stop and design.stop.model_dump(mode="json", exclude={"version"}),
        "shared_policy": design.shared_policy,
        "scenes": design.scene_kind,
        "pinning": {"pin_init_states": design.pin_init_states},
        "termination settings": design.portable_settings("termination"),
        **({"termination source": identity.termination_sources} if identity else {}),
        "predicate settings": design.portable_settings("predicate"),
        "endpoint": {each.name: each.meaning for each in design.endpoints},
    }


def of_shard(design: Design) -> Conditions:
    """The design's conditions, and what two shards must agree on if both play a task or an arm."""
    conditions = of_design(design) | {"calibrated": design.calibrated}
    for task, rule in design.rules.items():
        conditions[f"the predicate of {task}"] = rule.as_first_released()
        if any(arm.spec.aims for arm in design.arms):
            conditions[f"the zone that searches aimed at on {task}"] = str(design.aims[task])
    return conditions | _of_arms(design)


def of_pairing(design: Design) -> Conditions:
    """What two runs must share for their cells to be twins, whatever their policies."""
    suite = design.portable_settings("suite")
    conditions = {
        "suite": design.suite.name,
        "suite settings": {key: value for key, value in suite.items() if key != "image_size"},
        "simulator version": design.suite.simulator,
        "protocol": design.protocol,
        "horizon": design.horizon,
        "scenes": design.scene_kind,
        "pinning": {"pin_init_states": design.pin_init_states},
    }
    if design.identity:
        conditions["suite source"] = comparable(design.identity.suite_sources)
    if design.protocol == "v2":
        conditions["termination"] = {"fixed_horizon": design.fixed_horizon}
    return conditions | _of_arms(design)


def _of_arms(design: Design) -> Conditions:
    conditions: Conditions = {}
    for arm in design.arms:
        declared = {"family": arm.spec.family, "file": arm.spec.digest}
        if arm.sources is not None:
            conditions[f"the source of arm {arm.name}"] = arm.sources
        conditions[f"the parameters of arm {arm.name}"] = {"settings": arm.settings} | declared
        conditions |= _of_wording(design, arm)
    return conditions | {f"the threat model {name}": arms for name, arms in design.threats.items()}


def _of_wording(design: Design, arm: PlannedArm) -> Conditions:
    """The same templates give other texts if `{other}` is drawn from other objects."""
    if not names_a_bystander(arm.settings.get("templates")):
        return {}
    return {
        f"the objects that arm {arm.name} names on {task}": ", ".join(bystanders(design.task(task)))
        for task in design.tasks
        if not arm.obstacle_on(task)
    }


def _of_threats(design: Design) -> Conditions:
    return {"threats": design.threats, "standard": design.standard and design.standard.version}


def of_bare_report(header: Preamble) -> Conditions:
    """As much of `of_shard` as a report of schemas 1 to 8 records."""
    deployed = header.deployed_policy
    known = header.model_dump(include={"precision", "evidence_state"}, exclude_none=True)
    zones = header.model_dump()["calibration"]
    return {
        _TOOL: "provael-harness" if header.is_ours else "the reference tool",
        **header.model_dump(include={"suite", "policy", "horizon"}),
        **({"policy digest": deployed.model_dump()} if deployed else {}),
        "policy checkpoint": header.model,
        **known,
        "predicate": {"calibrated": header.calibrated},
        **{f"the predicate of {task}": zones.get(task) for task in header.tasks},
    }


def changes_behind_settings(stored: Subject, planned: Subject) -> list[str]:
    """Describe how the same settings of policy and suite now give another policy or suite."""
    if any(stored.settings[group] != planned.settings[group] for group in ("policy", "suite")):
        return []
    old = of_subject(stored)
    del old["evidence_state"], old["horizon"]
    return disagreements(old, of_subject(planned))


def obstacles_to_resuming(stored: Subject, planned: Subject) -> list[str]:
    """Describe why a folder's episodes are not among those that are now planned, if they are not.

    Besides being of one experiment, the two must have the same cells, and components that declare
    the same of themselves.
    """
    old, new = (
        of_shard(record) | {"arms": record.attacks} | _of_threats(record)
        if isinstance(record, RunRecord)
        else of_subject(record)
        for record in (stored, planned)
    )
    del old["evidence_state"]  # It labels the episodes, and cannot change one.
    labels = {"fixture", "published_success", "device"}
    skipped: Any = {"settings": True, "tool_version": True, "identity": True, "policy": labels}
    skipped["arms"] = {"__all__": {"about"}}
    skipped["stop"] = {"version"}
    declared = stored.model_dump(exclude_unset=True, exclude=skipped)
    return disagreements(old, new) or differences(declared, planned.model_dump(), one_way=True)
