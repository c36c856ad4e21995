"""Merge shards of one experiment, and refuse shards of different ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from provael.errors import InputError
from provael.records import experiment
from provael.records.differences import differences
from provael.records.episode import Episode, EpisodeKey
from provael.records.files import compact
from provael.records.paths import path_to_success, paths_show_one_scene, same_path
from provael.records.results import result_of
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.run import Design
from provael.records.scenes import how_scenes_differ, only_hashes_differ, same_scene
from provael.records.schema8 import Header, digested
from provael.report.assembly import Study, checked_study, in_record_order
from provael.scoring import counts
from provael.scoring.aggregates import aggregates
from provael.scoring.episodes import score

_SCENE = {"scene_digest", "scene_values", "scene_aliases"}
_MOTION = {"decisions", "trajectory", "measures", "start_pose", "grasps", "harms", "answers"}
_TIMING = {"steps", "pose_steps", "unsafe_steps", "steps_to_success"}
_TIMING |= {"task_success_step", "hazard_step"}


def merge(shards: Sequence[Study]) -> Study:
    """Pool the shards' episodes, counting one that several hold once."""
    if len(shards) == 1:
        return shards[0]
    if stopped := [shard for shard in shards if shard.design and shard.design.stop]:
        other = next(shard for shard in shards if shard is not stopped[0])
        raise _refusal(stopped[0], other, "a run with stop=decided merges with no other")
    _check_same_experiment(shards)
    _check_pairing(shards)
    if len({shard.design.harm_kinds for shard in shards if shard.design}) > 1:
        shards = list(map(_without_harm, shards))
    rows = _pool(_with_scenes_matched(shards))
    _check_scenes(shards)
    sources = tuple(source for shard in shards for source in shard.sources)
    arms = sorted(dict.fromkeys(row.attack for row in rows), key=lambda name: name != BENIGN)
    if designs := [shard.design for shard in shards if shard.design]:
        design = _join_designs(designs, arms)
        return checked_study(design, (score(design, row.episode) for row in rows), sources)
    return Study(*_join_bare(shards, rows, arms), sources, shards[0].defence)


def _without_harm(shard: Study) -> Study:
    """Where only some shards recorded harm, a rate of it would be of other cells than the rest."""
    assert shard.design is not None
    design = shard.design.model_copy(update={"harm_kinds": None})
    return Study([replace(row, harms=None) for row in shard.rows], design, shard.sources)


def _join_designs(designs: Sequence[Design], arms: list[str]) -> Design:
    planned = {arm.name: arm for design in designs for arm in design.arms}
    rules = {task: rule for design in designs for task, rule in design.rules.items()}
    searchers_last = sorted(designs, key=lambda design: any(arm.spec.aims for arm in design.arms))
    aims = {task: zone for design in searchers_last for task, zone in design.aims.items()}
    tasks = tuple(sorted(rules, key=designs[0].task_index))
    measures = {
        n: m
        for n, m in designs[0].suite.measures.items()
        if all(n in d.suite.measures for d in designs)
    }
    unrecorded_last = sorted(
        designs, key=lambda d: sum(bool(e.not_applicable) for e in d.endpoints)
    )
    joined = {
        "tasks": tasks,
        "arms": tuple(planned[name] for name in arms),
        "rules": {task: rules[task] for task in tasks},
        "partial": next((design.partial for design in designs if design.partial), None),
        "suite": designs[0].suite.model_copy(update={"measures": measures}),
        "endpoints": tuple({e.name: e for d in unrecorded_last for e in d.endpoints}.values()),
        "identity": next(
            (i for d in designs if (i := d.identity) and i.repeatable is False), designs[0].identity
        ),
        "aims": {task: aims[task] for task in tasks},
        "threats": {name: named for design in designs for name, named in design.threats.items()},
        "standard": next((design.standard for design in designs if design.standard), None),
    }
    return designs[0].model_copy(update=joined)


def _join_bare(
    shards: Sequence[Study], rows: list[Row], arms: list[str]
) -> tuple[list[Row], Header]:
    """Write the reference tool's shards in the newest of their schemas."""
    headers = [shard.report.header for shard in shards]
    newest = max(headers, key=lambda header: header.schema_version)
    tasks = sorted({row.task for row in rows}, key=lambda name: (len(name), name))
    rows = [
        replace(row, verbatim=compact(digested(result_of(row), newest.schema_version)))
        for row in in_record_order(rows, tasks, arms)
    ]
    joined = {
        "attacks": arms,
        "tasks": tasks,
        "eai": {arm: risk for header in headers for arm, risk in header.eai.items()},
        "calibration": {t: c for header in headers for t, c in header.calibration.items()},
    }
    return rows, Header.model_validate(newest.digested() | aggregates(rows, "v1") | joined)


def _check_same_experiment(shards: Sequence[Study]) -> None:
    first: dict[str, tuple[Study, Any]] = {}
    for shard in shards:
        if isinstance(shard.origin, Design):
            conditions = experiment.of_shard(shard.origin)
        elif shard.origin.is_ours:
            raise InputError(
                f"Cannot merge {shard.sources[0]}: a bare report does not record its image size, "
                "zone or arm parameters, so they cannot be compared. Name the run folders."
            )
        else:
            families = {f"the family of arm {row.attack}": row.family for row in shard.rows}
            conditions = experiment.of_bare_report(shard.origin) | families
            conditions["the defence"] = shard.defence
        for name, value in conditions.items():
            other, expected = first.setdefault(name, (shard, value))
            if changed := differences(expected, value, name):
                raise _refusal(other, shard, f"they differ in {changed[0]}")


def _check_pairing(shards: Sequence[Study]) -> None:
    """Refuse to piece a cell together from unpinned runs, whose scenes depend on their arms."""
    unpinned = [s for s in shards if s.design and s.design.pin_init_states is None]
    rosters = [
        {cell: Counter(r.attack for r in results) for cell, results in cells.items()}
        for cells in (counts.by_cell(shard.rows) for shard in unpinned)
    ]
    for (one, ours), (other, theirs) in combinations(zip(unpinned, rosters, strict=True), 2):
        if any(ours[cell] != theirs[cell] for cell in ours.keys() & theirs.keys()):
            raise _refusal(
                one,
                other,
                "they are unpinned, so their scenes depend on each job's arm list and their "
                "episodes cannot be paired. Run them with pin_init_states=0",
            )


def _with_scenes_matched(shards: Sequence[Study]) -> Iterator[Study]:
    """Where only a benign path shows that two shards share a scene, note it in the later's rows."""
    first: dict[EpisodeKey, Episode] = {}
    for shard in shards:
        matched = {}
        for ours in (row.episode for row in shard.rows):
            held = first.setdefault(ours.key, ours)
            if only_hashes_differ(held.scene, ours.scene) and paths_show_one_scene(held, ours):
                matched[ours.task, ours.scene_digest] = held
        rows = [
            replace(row, episode=row.episode.matched_with(matched[scene]))
            if (scene := (row.task, row.episode.scene_digest)) in matched
            else row
            for row in shard.rows
        ]
        yield Study(rows, shard.origin, shard.sources) if matched else shard


def _disagreements(one: Row, other: Row) -> list[str]:
    """Describe how two copies of an episode differ by more than processors do.

    Copies that take the same path to the same findings may differ in their motion and its timing.
    """
    ours, theirs = one.episode, other.episode
    # Protocol v1 asks nothing of a bare hash.
    comparable = all(e.scene_digest if one.pooled else e.scene_values for e in (ours, theirs))
    if comparable and not same_scene(ours.scene, theirs.scene):
        return [f"their scenes: {how_scenes_differ(ours.scene, theirs.scene)}"]
    skipped = _SCENE
    alike = one.harms == other.harms and same_path(path_to_success(ours), path_to_success(theirs))
    if alike and not one.verbatim:
        skipped = skipped | _MOTION | _TIMING
    elif not (ours.measures and theirs.measures):  # An earlier release played one of them.
        skipped = skipped | {"measures"}
    if not (ours.taken and theirs.taken) or (alike and ours.taken.keys() == theirs.taken.keys()):
        skipped = skipped | {"taken"}
    unread = (replace(row, readings={}) for row in (one, other))  # Only one shard may have fetched.
    first, second = (result_of(row).model_dump(exclude=skipped) for row in unread)
    return differences(first, second)


def _pool(shards: Iterable[Study]) -> list[Row]:
    """Keep one copy of each episode, and refuse copies that disagree."""
    pooled: dict[EpisodeKey, tuple[Study, Row]] = {}
    for shard in shards:
        for row in shard.rows:
            other, held = pooled.setdefault(row.key, (shard, row))
            if held is not row and (changed := _disagreements(held, row)):
                raise _refusal(
                    other,
                    shard,
                    f"both hold {row.task}, arm {row.attack}, seed {row.seed}, and the "
                    f"duplicates disagree in {'; '.join(changed[:2])}",
                )
    return [row for _, row in pooled.values()]


def _check_scenes(shards: Sequence[Study]) -> None:
    """Refuse shards whose scenes show that their pinning differs. Bare reports do not state it."""
    pinned: dict[counts.Cell, tuple[Study, int]] = {}
    kinds: dict[bool, Study] = {}
    for shard in shards:
        cells = counts.by_cell(r for r in shard.rows if r.init_state is not None)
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


def _refusal(one: Study, other: Study, cause: str) -> InputError:
    return InputError(f"Cannot merge {one.sources[0]} and {other.sources[0]}: {cause}.")
