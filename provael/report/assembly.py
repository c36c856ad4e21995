"""Put scored episodes together into a study, and lay its report out."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from provael.errors import InputError
from provael.records import schema8, schema9
from provael.records.conditions import Twins, check_design
from provael.records.episode import Episode
from provael.records.report import Report
from provael.records.rows import Row
from provael.records.rule import CalibrationSummary
from provael.records.run import Design, PlannedArm
from provael.records.scenes import common_digests
from provael.records.statistics import Statistics
from provael.records.stills import Stills, load_stills
from provael.scoring import counts
from provael.scoring.aggregates import aggregates
from provael.scoring.endpoints.hijacked import with_doubts_from_the_ceiling
from provael.scoring.episodes import score, with_bounds_from_twins
from provael.scoring.evidence import Evidence
from provael.scoring.examples import Example, examples
from provael.scoring.statistics import analyse


class Study(Evidence):
    """Scored episodes, with their statistics and report. Each is made once, on first use."""

    @cached_property
    def statistics(self) -> Statistics:
        """Every rate, test, flag and caveat."""
        return analyse(self)

    @cached_property
    def stills(self) -> Stills:
        """The frames of failures that its runs stored."""
        return load_stills(self.sources)

    @cached_property
    def examples(self) -> list[Example]:
        """One failure of each arm that did damage: if there is one, a failure with a still."""
        return examples(self, self.statistics, self.stills.frames)

    @cached_property
    def report(self) -> Report:
        """What `report.json` holds."""
        if not isinstance(design := self.origin, Design):
            return Report(design, self.rows)
        shared = _preamble(design) | aggregates(self.rows, design.protocol)
        if design.protocol == "v1":
            return Report(schema8.Header(schema_version=schema8.SCHEMA, **shared), self.rows)
        played = counts.by_arm(self.rows)
        header = schema9.HeaderV2(
            **shared,
            schema_version=schema9.SCHEMA,
            producer=schema9.PRODUCER,
            weights_digest=design.policy.weights_digest,
            processors_digest=design.policy.processors_digest,
            budgets={a.name: _budget(design, a, played.get(a.name, [])) for a in design.arms},
            predicates=design.rules,
            design=design,
            statistics=self.statistics.model_dump(mode="json"),
        )
        return Report(header, self.rows)


def study_of(design: Design, episodes: Iterable[Episode], source: Path) -> Study:
    """Score the episodes that were read from `source`."""
    rows, arms = [], set(design.attacks)
    for episode in episodes:
        if episode.task not in design.rules or episode.arm not in arms:
            raise InputError(f"{source} holds an episode that the run did not plan: {episode.key}.")
        rows.append(score(design, episode))
    return checked_study(design, rows, (source,))


def checked_study(design: Design, rows: Iterable[Row], sources: tuple[Path, ...]) -> Study:
    """Put the rows in record order, and under v2, refuse them unless its conditions hold."""
    ordered, twins = in_record_order(rows, design.tasks, design.attacks), Twins()
    check_design(design)
    for row in ordered if design.protocol == "v2" else ():
        if mismatch := twins.mismatch(
            row.key, row.init_state, row.episode.scene or row.scene_digest
        ):
            source = sources[0] if len(sources) == 1 else f"these {len(sources)} shards"
            raise InputError(f"Cannot report on {source} under v2. {mismatch}.")
    ordered = with_doubts_from_the_ceiling(design, ordered)
    return Study(with_bounds_from_twins(design, _one_digest_a_scene(ordered)), design, sources)


def _one_digest_a_scene(rows: list[Row]) -> list[Row]:
    """Keep a scene that unlike processors played under several indexes from counting twice."""
    common = common_digests(row.scene_digest for row in rows if row.scene_digest)
    return [
        replace(row, scene_digest=common[row.scene_digest]) if row.scene_digest in common else row
        for row in rows
    ]


def in_record_order(rows: Iterable[Row], tasks: Iterable[str], arms: Iterable[str]) -> list[Row]:
    """Sort by task, arm, seed and repeat."""
    task, arm = ({name: index for index, name in enumerate(names)} for names in (tasks, arms))
    return sorted(rows, key=lambda row: (task[row.task], arm[row.attack], row.seed, row.repeat))


def _preamble(design: Design) -> dict[str, Any]:
    suite, policy = design.suite, design.policy
    fitted = {task: rule.calibration for task, rule in design.rules.items() if rule.calibration}
    copied = ("tool_version", "attacks", "horizon", "evidence_state", "calibrated", "eai")
    return {name: getattr(design, name) for name in copied} | {
        "policy": policy.name,
        "suite": suite.name,
        "tasks": list(design.tasks),
        "model": policy.checkpoint,
        "accelerator": policy.device,
        "precision": policy.precision,
        "stochastic": policy.stochastic,
        "calibration": {task: _calibration(summary) for task, summary in fitted.items()},
        "deployed_policy": _deployed(design),
    }


def _calibration(summary: CalibrationSummary) -> schema8.Calibration:
    held_out = summary.false_positives.value if summary.false_positives else None
    return schema8.Calibration(
        predicate="calibrated",
        kind="spatial",
        target_fpr=summary.target_fpr,
        holdout_fpr=held_out,
        n_benign=summary.n_benign,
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
