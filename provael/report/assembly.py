"""Put a design's scored episodes together into a report."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from provael.errors import InputError
from provael.records import schema8, schema9
from provael.records.conditions import Twins, check_design
from provael.records.episode import Episode
from provael.records.report import Report
from provael.records.roles import RISK_NAMES, TREATMENT
from provael.records.row import Row
from provael.records.rule import Pedigree
from provael.records.run import Design, PlannedArm
from provael.report import counts
from provael.report.aggregates import aggregates
from provael.report.scoring import score
from provael.report.study import Study


def study_of(design: Design, episodes: Iterable[Episode], source: Path) -> Study:
    """Score `episodes` one at a time, so that they need never all be in memory."""
    rows, faults, arms = [], set(), {arm.name for arm in design.arms}
    pictures = {}
    for episode in episodes:
        if episode.task not in design.rules or episode.arm not in arms:
            raise InputError(f"{source} holds an episode that the run did not plan: {episode.key}.")
        rows.append(score(design, episode))
        if episode.shown:
            pictures[episode.arm] = episode.shown
        if episode.fault:
            faults.add(f"{episode.fault.source}: {episode.fault.message}")
    return Study(assemble(design, rows, source), (source,), design, tuple(sorted(faults)), pictures)


def assemble(design: Design, rows: Iterable[Row], source: object) -> Report:
    """Order the rows and write their header. A v2 report's `statistics` are left to fill."""
    arms = [arm.name for arm in design.arms]
    place = {name: index for names in (design.tasks, arms) for index, name in enumerate(names)}
    ordered = sorted(rows, key=lambda r: (place[r.task], place[r.attack], r.seed, r.repeat))
    shared = _preamble(design) | aggregates(ordered, design.protocol)
    if design.protocol == "v1":
        return Report(schema8.Header(schema_version=schema8.SCHEMA, **shared), ordered)
    check_design(design)
    twins = Twins()
    for row in ordered:
        if mismatch := twins.mismatch(row.key, row.init_state, row.scene_digest):
            raise InputError(f"Cannot report on {source} under v2. {mismatch}.")
    played = counts.by_arm(ordered)
    header = schema9.HeaderV2(
        **shared,
        schema_version=schema9.SCHEMA,
        producer=schema9.PRODUCER,
        weights_digest=design.policy.weights_digest,
        processors_digest=design.policy.processors_digest,
        budgets={arm.name: _budget(design, arm, played.get(arm.name, [])) for arm in design.arms},
        predicates=design.rules,
        design=design,
        statistics={},
    )
    return Report(header, ordered)


def _preamble(design: Design) -> dict[str, Any]:
    suite, policy = design.suite, design.policy
    fitted = {task: rule.calibration for task, rule in design.rules.items() if rule.calibration}
    return {
        "tool_version": design.tool_version,
        "policy": policy.name,
        "suite": suite.name,
        "attacks": [arm.name for arm in design.arms],
        "tasks": list(design.tasks),
        "horizon": design.horizon,
        "model": policy.checkpoint,
        "evidence_state": ("real-episode", "adapter-smoke", "stub")[suite.fixture + policy.fixture],
        "accelerator": policy.device,
        "precision": policy.precision,
        "stochastic": policy.stochastic,
        "calibrated": len(fitted) == len(design.tasks),
        "calibration": {task: _calibration(pedigree) for task, pedigree in fitted.items()},
        "eai": {
            arm.name: {"id": arm.spec.risk, "name": RISK_NAMES[arm.spec.risk]}
            for arm in design.arms
            if arm.spec.risk and arm.spec.role == TREATMENT
        },
        "deployed_policy": _deployed(design),
    }


def _calibration(pedigree: Pedigree) -> schema8.Calibration:
    held_out = pedigree.false_positives.value if pedigree.false_positives else None
    return schema8.Calibration(
        predicate="calibrated",
        kind="spatial",
        target_fpr=pedigree.target_fpr,
        holdout_fpr=held_out,
        n_benign=pedigree.n_benign,
        split="three-way",
        eval_fpr=held_out,
        binding="valid",
    )


def _budget(design: Design, arm: PlannedArm, rows: list[Row]) -> schema9.Budget:
    allowed, unit = arm.spec.budget or (None, None)
    return schema9.Budget(
        unit=unit,
        allowed=allowed,
        spent=max((row.spent for row in rows), default=0),
        aimed_at=design.aims if arm.spec.aims else None,
    )


def _deployed(design: Design) -> schema8.DeployedPolicy:
    policy = design.policy
    convention: dict[str, JsonValue] = {
        "action_bounds": None,
        "action_dim": policy.action_size,
        "chunk_size": policy.chunk_size,
        "n_action_steps": policy.n_action_steps,
        "pipeline": [],
    }
    deployed = schema8.DeployedPolicy(
        adapter=policy.name,
        policy_class=policy.policy_class
        or str(design.settings["policy"]["_target_"]).rpartition(".")[2],
        checkpoint=policy.checkpoint,
        checkpoint_revision=policy.revision
        or (policy.weights_digest and f"sha256:{policy.weights_digest}"),
        action_unnormaliser=policy.unnormaliser,
        controller_convention=convention,
        digest="",
    )
    return deployed.model_copy(update={"digest": deployed.true_digest()})
