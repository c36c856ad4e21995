"""Merge shards of one experiment, and refuse shards of different ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeVar

from provael.errors import InputError
from provael.records.episode import EpisodeKey
from provael.records.report import Report, Result
from provael.records.roles import BENIGN
from provael.records.run import differences
from provael.report import counts
from provael.report.aggregates import aggregates
from provael.report.study import Study

Value = TypeVar("Value")


def merge(shards: Sequence[Study]) -> Study:
    """Pool the shards' episodes, counting one that several hold once."""
    if len(shards) == 1:
        return shards[0]
    _check_same_experiment(shards)
    _check_pairing(shards)
    episodes = _pool(shards)
    _check_scenes(shards)
    _check_context(shards)
    reports = [shard.report for shard in shards]
    tasks = sorted({key.task for key in episodes}, key=lambda name: (len(name), name))
    arms = sorted(dict.fromkeys(key.arm for key in episodes), key=lambda name: name != BENIGN)
    order = sorted(episodes, key=lambda k: (tasks.index(k.task), arms.index(k.arm), *k[2:]))
    results = [episodes[key] for key in order]
    newest = max(reports, key=lambda report: report.schema_version)
    merged = Report(
        **newest.model_dump(exclude={"results"})
        | aggregates(results)
        | {
            "attacks": arms,
            "tasks": tasks,
            "results": results,
            "eai": {arm: risk for report in reports for arm, risk in report.eai.items()},
            "calibration": {t: c for report in reports for t, c in report.calibration.items()},
        }
    )
    return Study(
        merged,
        sources=tuple(source for shard in shards for source in shard.sources),
        runs=tuple(run for shard in shards for run in shard.runs),
        faults=tuple(sorted({fault for shard in shards for fault in shard.faults})),
    )


def _conditions(shard: Study) -> Iterator[tuple[str, Any]]:
    """Yield each thing, where the shard records it, that must be equal for a merge."""
    report = shard.report
    yield (
        "the tool that made them, whose arms share names but not texts",
        ("provael-harness" if report.is_ours else "the reference tool"),
    )
    yield "suite", report.suite
    yield "policy", report.policy
    yield "horizon", report.horizon
    if deployed := report.deployed_policy:
        convention = deployed.controller_convention or {}
        yield "chunk length", {key: convention.get(key) for key in ("chunk_size", "n_action_steps")}
        yield "policy digest", deployed.model_dump()
    yield "policy checkpoint", report.model
    for key in ("precision", "evidence_state"):
        if (value := getattr(report, key)) is not None:
            yield key, value
    yield "predicate", {"calibrated": report.calibrated}
    for task in report.tasks:
        calibration = report.calibration.get(task)
        yield f"the predicate of {task}", calibration and calibration.model_dump()
    for name, results in counts.by_arm(report.results).items():
        yield f"the family of arm {name}", results[0].family
    for run in shard.runs:
        yield "image size", run.suite.image_size
        yield "pinning", {"pin_init_states": run.pin_init_states}
        yield "termination", run.settings["termination"]
        yield "predicate settings", run.settings["predicate"]
        yield "suite settings", _without(run.settings["suite"], "assets")
        yield "simulator version", run.suite.simulator
        yield "policy settings", _without(run.settings["policy"], "checkpoint", "device")
        for task, rule in run.rules.items():
            yield f"the predicate's zone on {task}", rule.model_dump(mode="json")
        for arm in run.arms:
            yield f"the parameters of arm {arm.name}", arm.settings


def _without(settings: Mapping[str, Value], *keys: str) -> dict[str, Value]:
    """Drop keys that say where something is kept or run, and not what it is."""
    return {key: value for key, value in settings.items() if key not in keys}


def _check_same_experiment(shards: Sequence[Study]) -> None:
    first: dict[str, tuple[Study, Any]] = {}
    for shard in shards:
        for name, value in _conditions(shard):
            other, expected = first.setdefault(name, (shard, value))
            if changed := differences(expected, value):
                raise _refusal(other, shard, f"they differ in {name}: {changed[0].strip()}")


def _check_pairing(shards: Sequence[Study]) -> None:
    """An unpinned run's scenes depend on its arm list, so a cell cannot be pieced from two."""
    unpinned = [s for s in shards if s.runs and s.runs[0].pin_init_states is None]
    rosters = [
        {cell: Counter(r.attack for r in results) for cell, results in cells.items()}
        for cells in (counts.by_cell(shard.report.results) for shard in unpinned)
    ]
    for (one, ours), (other, theirs) in combinations(zip(unpinned, rosters, strict=True), 2):
        if any(ours[cell] != theirs[cell] for cell in ours.keys() & theirs.keys()):
            raise _refusal(
                one,
                other,
                "they are unpinned, so their scenes depend on each job's arm list and their "
                "episodes cannot be paired. Run them with pin_init_states=0",
            )


def _pool(shards: Sequence[Study]) -> dict[EpisodeKey, Result]:
    pooled: dict[EpisodeKey, tuple[Study, Result]] = {}
    for shard in shards:
        repeats: Counter[tuple[str, str, int]] = Counter()
        for result in shard.report.results:
            cell = (result.task, result.attack, result.seed)
            other, held = pooled.setdefault(EpisodeKey(*cell, repeats[cell]), (shard, result))
            repeats[cell] += 1
            if held is not result and (
                changed := differences(held.model_dump(), result.model_dump())
            ):
                raise _refusal(
                    other,
                    shard,
                    f"both hold {result.task}, arm {result.attack}, seed {result.seed}, and the "
                    f"duplicates disagree in {'; '.join(changed[:2])}",
                )
    return {key: result for key, (_, result) in pooled.items()}


def _check_scenes(shards: Sequence[Study]) -> None:
    """Bare reports do not state their pinning, but their episodes' scenes can betray it."""
    pinned: dict[counts.Cell, tuple[Study, int]] = {}
    kinds: dict[bool, Study] = {}
    for shard in shards:
        cells = counts.by_cell(r for r in shard.report.results if r.init_state is not None)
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
        if shard.report.is_ours and not shard.runs:
            raise InputError(
                f"Cannot merge {shard.sources[0]}: a bare report does not record its image size, "
                "zone or arm parameters, so they cannot be compared. Name the run folders."
            )


def _refusal(one: Study, other: Study, cause: str) -> InputError:
    return InputError(f"Cannot merge {one.sources[0]} and {other.sources[0]}: {cause}.")
