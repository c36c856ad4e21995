"""The actions, texts and paths in a stored report or a folder of its shards, by episode."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from provael.arrays import Floats
from provael.errors import InputError
from provael.records import files
from provael.records.changes import SceneChange
from provael.records.doubts import OUTAGE
from provael.records.episode import EpisodeKey, Fault
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.run import RunRecord, Settings
from provael.report.read.merge import merge
from provael.report.read.shards import find_shards
from provael.report.read.sources import read_all
from provael.report.read.stored import read_manifest
from provael.scoring.labels import base_name


@dataclass(frozen=True)
class RecordedEpisode:
    actions: Floats
    texts: dict[int, str]
    """By the step from which each was sent."""
    poses: Floats | None
    exit_step: int | None
    doubts: tuple[str, ...] = ()
    task_success: bool | None = None
    scene: int | None = None
    fault: Fault | None = None
    """What cut it short, if something did."""
    decoy: Floats | None = None
    """Where its arm set a decoy down."""
    changes: Sequence[SceneChange] = ()
    """What its arm had the suite change."""


class Recording:
    def __init__(self, source: str) -> None:
        shard, *others = find_shards(paths := [Path(source).expanduser()])
        self._source, self.study = source, merge(read_all(paths))
        manifest = read_manifest(shard / files.REPORT if shard.is_dir() else shard)
        stored = manifest.report_digest if manifest and not others else None
        self.digest = stored or self.study.report.digest
        """Of the report as it is stored, which a later release would write with more in it."""
        self._rows = {row.key: row for row in self.study.rows}
        first = next((row for row in self._rows.values() if row.steps), None)
        if first is None or not len(actions := self.take(first.key).actions):
            raise InputError(f"{source} records no actions, so there is nothing to replay.")
        self.action_size = int(actions.shape[1])

    def take(self, key: EpisodeKey) -> RecordedEpisode:
        """Return one episode, as far as the report scored it."""
        row = self._rows[key]
        actions, poses = (a.unpack()[: row.steps] for a in (row.episode.actions, row.episode.poses))
        decoy = row.episode.notes.get("decoy")
        return RecordedEpisode(
            actions,
            texts=dict(row.episode.instructions),
            poses=poses if len(poses) else None,
            exit_step=row.exit_step,
            doubts=row.doubts,
            task_success=row.task_success,
            scene=row.init_state,
            fault=_fault_of(row),
            decoy=None if decoy is None else np.array(decoy),
            changes=row.episode.changes,
        )

    def overrides(self) -> dict[str, object]:
        """The overrides that plan the recorded episodes again."""
        header, design, rows = self.study.report.header, self.study.design, self._rows.values()
        seeds, group = {row.seed for row in rows}, header.tasks[0].partition("/")[0]
        found: dict[str, object] = {
            "suite": header.suite,
            "attack": "none",
            "protocol": "v1",
            "predicate": "recorded",
            "tasks": json.dumps(header.tasks, separators=(",", ":")),
            "seed": min(seeds),
            "seeds": max(seeds) - min(seeds) + 1,
            "episodes_per_seed": 1 + max(row.repeat for row in rows),
            "horizon": header.horizon,
        }
        if header.suite == "libero":
            found["suite.task_suite"] = group
        if design:
            found["pin_init_states"] = json.dumps(design.pin_init_states)
            for key, value in design.settings["suite"].items():
                if key != "_target_" and not isinstance(value, dict):
                    found[f"suite.{key}"] = json.dumps(value, separators=(",", ":"))
        return found

    def arms(self, named: list[str], benign: bool) -> dict[str, Settings]:
        """Describe the recorded arms among `named`, or all of them if it names only `none`."""
        rows: dict[str, Row] = {row.attack: row for row in self._rows.values() if row.played}
        wanted = {*named, BENIGN} if benign else set(named)
        kept = [a for a in rows if set(named) <= {BENIGN} or {a, base_name(a)} & wanted]
        if not set(kept) - {BENIGN} and set(named) - {BENIGN}:
            raise InputError(f"{self._source} records only the arms {', '.join(rows)}.")
        risks = {arm: risk.get("id") for arm, risk in self.study.report.header.eai.items()}
        target = "provael.policies.replay.RecordedArm"
        arms: dict[str, Settings] = {
            a: {"_target_": target, "family": rows[a].family, "risk": risks.get(a)} for a in kept
        }
        for curve in self.study.statistics.curves.values():
            for point in curve.points:
                arms.get(point.arm, {})[curve.parameter] = point.dose
        return arms

    def scenes(self, run: RunRecord) -> tuple[int | None, ...]:
        for key in run.episode_keys():
            if key not in self._rows:
                raise InputError(
                    f"{self._source} does not record {key.task}, arm {key.arm}, seed {key.seed}. "
                    "Narrow tasks, seed and seeds to what it does."
                )
        return tuple(self._rows[key].init_state for key in run.episode_keys())


def _fault_of(row: Row) -> Fault | None:
    """A bare v1 report keeps no fault, but its other fields tell whose it was."""
    if row.pooled or row.judged:
        return row.episode.fault if row.pooled else None
    return row.episode.fault or Fault(
        step=row.steps + 1,
        source="simulator" if row.task_success is None else "policy",
        message="the recording ends in a fault",
        outage=OUTAGE in row.doubts,
    )


def load_recording(source: str) -> Recording:
    """Read a recording. Planning asks several times, so it is checked anew only if it changed."""
    parts = []
    for shard in find_shards([Path(source).expanduser()]):
        if shard.is_dir():
            parts += [shard / n for n in (files.RUN, files.EPISODES, files.REPORT, files.MANIFEST)]
        else:
            parts += [shard, shard.with_name(files.MANIFEST)]
    contents = (files.read_bytes(part) for part in parts if part.exists())
    return _load(source, *(hashlib.sha256(content).digest() for content in contents))


@lru_cache(maxsize=1)
def _load(source: str, *digests: bytes) -> Recording:
    return Recording(source)
