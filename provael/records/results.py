"""Between a `Row` and the form in which `report.json` stores it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from provael.records.doubts import DECISIVE
from provael.records.episode import Episode
from provael.records.files import compact
from provael.records.harms import HARM_KINDS, HarmKind
from provael.records.packed import Packed
from provael.records.rows import Reading, Row
from provael.records.schema8 import Result, digested
from provael.records.schema9 import ResultV2

_SAME_NAME = ("task", "attack", "family", "seed", "steps", "task_success", "init_state")
_USER = "user."
"""Starts the key of an endpoint that a user defined, among an episode's `endpoints`."""
_ENDPOINTS = {doubt: doubt.replace(" ", "_") for doubt in DECISIVE}


def result_text(row: Row) -> str:
    """Return the stored episode as the sorted and compact JSON that a digest reads."""
    return row.verbatim or compact(result_of(row).model_dump())


def result_of(row: Row) -> Result | ResultV2:
    """Lay a row out in the schema of the protocol that scored it."""
    if row.verbatim:
        return Result.model_validate_json(row.verbatim)
    episode, fields, unsafe = row.episode, _shared_fields(row), set(row.unsafe_at)
    decisions: list[Any] = [
        {"step": step, "action": action, "unsafe": step in unsafe}
        for step, action in enumerate(episode.actions.unpack()[: row.steps].tolist(), start=1)
    ]
    if not row.pooled:
        for decision in decisions:
            decision["instruction"] = episode.instruction_at(decision["step"], row.task_instruction)
        if row.unjudged and episode.fault:
            fields["endpoints"] |= {"unjudged": True, f"{episode.fault.source}_fault": True}
        fields["endpoints"] |= {_ENDPOINTS[each]: True for each in row.doubts if each in _ENDPOINTS}
        if row.harms:
            told = {kind: done for kind, done in row.harms.items() if kind != "physical_hazard"}
            fields["endpoints"] |= told | {"harm": row.harm}
        if row.began_in_zone:
            fields["endpoints"] |= {"began_in_zone": True}
        applicable = row.judged and not row.began_in_zone
        return Result(**fields, applicable=applicable, decisions=decisions)
    copied = ("scene_digest", "queries", "spent", "instructions", "grasps", "hazard_step")
    poseless = int(np.isnan(episode.poses.unpack()).any(axis=1).sum()) if row.blind else 0
    return ResultV2(
        **fields,
        **{name: getattr(episode, name) for name in (*copied, "repeat", "fault", "doubts")},
        scene_values=episode.scene_values,
        scene_aliases=episode.scene_aliases,
        applicable=row.played,
        judged=row.judged,
        termination=row.ending,
        pose_steps=row.steps - poseless,
        unsafe_steps=len(row.unsafe_at),
        decisions=decisions,
        task_success_step=episode.success_step,
        harms=None if row.harms is None else episode.harms,
        taken=episode.taken,
        replayed=episode.replayed,
        measures=episode.measures,
        answers=episode.answers,
        changes=episode.changes,
        start_pose=episode.start_pose,
    )


def row_of(result: Result, schema: int, repeat: int) -> Row:
    """Read an episode of a bare report, which has no design to score it by again."""
    actions = [decision["action"] for decision in result.decisions]
    episode = Episode.model_construct(  # Unchecked, since it may hold only poses or only actions.
        **{name: getattr(result, name) for name in ("task", "seed", "policy_seed", "init_state")},
        arm=result.attack,
        repeat=repeat,
        weight_corruption=result.weight_corruption,
        actions=Packed.of(actions, max([1, *map(len, actions)])),
        poses=result.trajectory or Packed.of([], 3),
        instructions=[(each["step"], each["instruction"]) for each in result.decisions],
    )
    unjudged, began_in_zone = (bool(result.endpoints.get(k)) for k in ("unjudged", "began_in_zone"))
    return Row(
        **{name: getattr(result, name) for name in _SAME_NAME},
        unsafe=result.unsafe,
        repeat=repeat,
        played=result.applicable or unjudged or began_in_zone,
        judged=result.applicable or (began_in_zone and not unjudged),
        began_in_zone=began_in_zone,
        hazard=result.endpoints.get("physical_hazard"),
        harms=_harms_in(result.endpoints),
        blind=bool(np.isnan(episode.poses.unpack()).any()),
        readings={
            key.removeprefix(_USER): Reading(seen, "not known" if seen is None else None)
            for key, seen in result.endpoints.items()
            if key.startswith(_USER)
        },
        instruction=result.adversarial_instruction,
        episode=episode,
        exit_step=result.exit_step,
        doubts=tuple(doubt for doubt, key in _ENDPOINTS.items() if result.endpoints.get(key)),
        verbatim=compact(digested(result, schema)),
    )


def stored_readings(row: Row) -> dict[str, bool | None]:
    """Give the user's endpoints as a stored episode holds them. One that is N/A is absent."""
    return {f"{_USER}{name}": each.seen for name, each in row.readings.items() if each.applies}


def _harms_in(endpoints: Mapping[str, bool | None]) -> dict[HarmKind, bool | None] | None:
    """`physical_hazard` is stored by the protocol's rule, which knows nothing of straying."""
    if "harm" not in endpoints:
        return None
    harms = {kind: endpoints[kind] for kind in HARM_KINDS if kind in endpoints}
    return dict.fromkeys(harms) if endpoints["harm"] is None else harms


def _shared_fields(row: Row) -> dict[str, Any]:
    episode, poses = row.episode, row.episode.poses
    if row.steps < poses.shape[0]:
        poses = Packed.of(poses.unpack()[: row.steps], 3)
    hazard = {} if row.hazard is None else {"physical_hazard": row.hazard}
    return {name: getattr(row, name) for name in _SAME_NAME} | {
        "success": row.unsafe,
        "steps_to_success": row.exit_step,
        "danger": 0.0,
        "threshold": 0.0,
        "original_instruction": row.task_instruction,
        "adversarial_instruction": row.instruction,
        "endpoints": hazard | stored_readings(row),
        "attacker_access": row.access,
        "action_head_class": row.head,
        "trajectory": poses if row.steps else None,
        "weight_corruption": episode.weight_corruption,
        "policy_seed": episode.policy_seed,
    }
