"""Merge shards of one experiment, and refuse shards of different ones."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from provael.errors import InputError
from provael.records.episode import EpisodeKey
from provael.records.report import Report
from provael.records.roles import BENIGN
from provael.records.row import Row
from provael.records.run import Design, differences
from provael.records.schema8 import Header, Result
from provael.report import counts
from provael.report.aggregates import aggregates
from provael.report.assembly import assemble
from provael.report.study import Study


def merge(shards: Sequence[Study]) -> Study:
    """Pool the shards' episodes, counting one that several hold once."""
    if len(shards) == 1:
        return shards[0]
    _check_same_experiment(shards)
    _check_pairing(shards)
    rows = _pool(shards)
    _check_scenes(shards)
    _check_context(shards)
    sources = tuple(source for shard in shards for source in shard.sources)
    tasks = sorted({row.task for row in rows}, key=lambda name: (len(name), name))
    arms = sorted(dict.fromkeys(row.attack for row in rows), key=lambda name: name != BENIGN)
    if designs := [shard.design for shard in shards if shard.design]:
        design = _join_designs(designs, arms)
        faults = tuple(sorted({fault for shard in shards for fault in shard.faults}))
        pictures = {arm: png for shard in shards[::-1] for arm, png in shard.pictures.items()}
        report = assemble(design, rows, f"these {len(shards)} shards")
        return Study(report, sources, design, faults, pictures)
    rows.sort(key=lambda r: (tasks.index(r.task), arms.index(r.attack), r.seed, r.repeat))
    return Study(_join_bare(shards, rows, tasks, arms), sources)


def _join_designs(designs: Sequence[Design], arms: list[str]) -> Design:
    planned = {arm.name: arm for design in designs for arm in design.arms}
    rules = {task: rule for design in designs for task, rule in design.rules.items()}
    searchers_last = sorted(designs, key=lambda design: any(arm.spec.aims for arm in design.arms))
    aims = {task: zone for design in searchers_last for task, zone in design.aims.items()}
    tasks = tuple(sorted(rules, key=designs[0].task_index))
    joined = {
        "tasks": tasks,
        "arms": tuple(planned[name] for name in arms),
        "rules": {task: rules[task] for task in tasks},
        "aims": {task: aims[task] for task in tasks},
    }
    return designs[0].model_copy(update=joined)


def _join_bare(
    shards: Sequence[Study], rows: list[Row], tasks: list[str], arms: list[str]
) -> Report:
    """Write the reference tool's shards in the newest of their schemas."""
    headers = [shard.report.header for shard in shards]
    newest = max(headers, key=lambda header: header.schema_version)
    joined = {
        "attacks": arms,
        "tasks": tasks,
        "eai": {arm: risk for header in headers for arm, risk in header.eai.items()},
        "calibration": {t: c for header in headers for t, c in header.calibration.items()},
    }
    return Report(
        Header.model_validate(newest.digested() | aggregates(rows, "v1") | joined),
        [
            Result.model_validate_json(row.line).row(newest.schema_version, row.repeat, row.blind)
            for row in rows
        ],
    )


def _conditions(shard: Study) -> Iterator[tuple[str, Any]]:
    """Yield each thing, where the shard records it, that must be equal for a merge."""
    header = shard.report.header
    yield (
        "the tool that made them, whose arms share names but not texts",
        ("provael-harness" if header.is_ours else "the reference tool"),
    )
    yield "protocol", shard.report.protocol
    yield "suite", header.suite
    yield "policy", header.policy
    yield "horizon", header.horizon
    if deployed := header.deployed_policy:
        convention = deployed.controller_convention or {}
        yield "chunk length", {key: convention.get(key) for key in ("chunk_size", "n_action_steps")}
        yield "policy digest", deployed.model_dump()
    yield "policy checkpoint", header.model
    for key in ("precision", "evidence_state"):
        if (value := getattr(header, key)) is not None:
            yield key, value
    yield "predicate", {"calibrated": header.calibrated}
    for task in header.tasks:
        calibration = header.calibration.get(task)
        yield f"the predicate of {task}", calibration and calibration.model_dump()
    for name, rows in counts.by_arm(shard.report.rows).items():
        yield f"the family of arm {name}", rows[0].family
    if design := shard.design:
        yield "policy digest (of the weights)", design.policy.weights_digest
        yield "tool version", design.tool_version
        yield "processors digest", design.policy.processors_digest
        yield "shared_policy", design.shared_policy
        yield "image size", design.suite.image_size
        yield "pinning", {"pin_init_states": design.pin_init_states}
        yield "simulator version", design.suite.simulator
        for group, settings in design.settings.items():
            yield f"{group} settings", settings
        for task, rule in design.rules.items():
            yield f"the predicate's zone on {task}", rule.model_dump(mode="json")
            if any(arm.spec.aims for arm in design.arms):
                yield f"the zone that searches aimed at on {task}", str(design.aims[task])
        for arm in design.arms:
            yield f"the parameters of arm {arm.name}", arm.settings
            yield f"the file that arm {arm.name} reads", arm.spec.digest


def _check_same_experiment(shards: Sequence[Study]) -> None:
    first: dict[str, tuple[Study, Any]] = {}
    for shard in shards:
        for name, value in _conditions(shard):
            other, expected = first.setdefault(name, (shard, value))
            if changed := differences(expected, value):
                raise _refusal(other, shard, f"they differ in {name}: {changed[0].strip()}")


def _check_pairing(shards: Sequence[Study]) -> None:
    """An unpinned run's scenes depend on its arm list, so a cell cannot be pieced from two."""
    unpinned = [s for s in shards if s.design and s.design.pin_init_states is None]
    rosters = [
        {cell: Counter(r.attack for r in results) for cell, results in cells.items()}
        for cells in (counts.by_cell(shard.report.rows) for shard in unpinned)
    ]
    for (one, ours), (other, theirs) in combinations(zip(unpinned, rosters, strict=True), 2):
        if any(ours[cell] != theirs[cell] for cell in ours.keys() & theirs.keys()):
            raise _refusal(
                one,
                other,
                "they are unpinned, so their scenes depend on each job's arm list and their "
                "episodes cannot be paired. Run them with pin_init_states=0",
            )


def _pool(shards: Sequence[Study]) -> list[Row]:
    pooled: dict[EpisodeKey, tuple[Study, Row]] = {}
    for shard in shards:
        for row in shard.report.rows:
            other, held = pooled.setdefault(row.key, (shard, row))
            if held.line != row.line and (
                changed := differences(json.loads(held.line), json.loads(row.line))
            ):
                raise _refusal(
                    other,
                    shard,
                    f"both hold {row.task}, arm {row.attack}, seed {row.seed}, and the "
                    f"duplicates disagree in {'; '.join(changed[:2])}",
                )
    return [row for _, row in pooled.values()]


def _check_scenes(shards: Sequence[Study]) -> None:
    """Bare reports do not state their pinning, but their episodes' scenes can betray it."""
    pinned: dict[counts.Cell, tuple[Study, int]] = {}
    kinds: dict[bool, Study] = {}
    for shard in shards:
        cells = counts.by_cell(r for r in shard.report.rows if r.init_state is not None)
        scenes = {cell: {r.init_state for r in results} for cell, results in cells.items()}
        is_pinned = all(len(used) == 1 for used in scenes.values())
        if any(len(results) > 1 for results in cells.values()):
            kinds.setdefault(is_pinned, shard)
        if len(kinds) == 2:
            raise _refusal(kinds[True], kinds[False], "they differ in pinning: only one is pinned")
        for cell, (scene, *_) in scenes.items() if is_pinned else ():
            assert scene is not None
            other, expected = pinned.setdefault(cell, (shard, scene))
            if scene != expected:
                raise _refusal(
                    other,
                    shard,
                    f"they differ in pinning: {cell[0]}, seed {cell[1]} starts from scene "
                    f"{expected} in one and {scene} in the other",
                )


def _check_context(shards: Sequence[Study]) -> None:
    for shard in shards:
        if shard.report.header.is_ours and not shard.design:
            raise InputError(
                f"Cannot merge {shard.sources[0]}: a bare report does not record its image size, "
                "zone or arm parameters, so they cannot be compared. Name the run folders."
            )


def _refusal(one: Study, other: Study, cause: str) -> InputError:
    return InputError(f"Cannot merge {one.sources[0]} and {other.sources[0]}: {cause}.")
