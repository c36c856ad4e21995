"""The actions, texts and paths in a stored report or a folder of its shards, by episode."""

import hashlib
import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from provael.errors import InputError
from provael.records import files
from provael.records.doubts import FRESH, OUTAGE
from provael.records.episode import EpisodeKey, Fault
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.run import RunRecord, Settings
from provael.replay.follower import RecordedEpisode
from provael.report.read.merge import merge
from provael.report.read.shards import find_shards
from provael.report.read.sources import read_all
from provael.report.read.stored import read_manifest
from provael.scoring.labels import base_name
from provael.settings.presets import offer_choice


class Recording:
    """A stored report, run or folder of shards, read for replaying."""

    def __init__(self, source: str) -> None:
        shard, *others = find_shards(paths := [Path(source).expanduser()])
        self._source, self.study = source, merge(read_all(paths))
        manifest = read_manifest(shard / files.REPORT if shard.is_dir() else shard)
        stored = manifest.report_digest if manifest and not others else None
        self.digest = stored or self.study.report.digest
        """The stored report's digest, which stays the same when a later release adds fields."""
        self._rows = {row.key: row for row in self.study.rows}
        self.fresh = any(FRESH in row.doubts for row in self.study.rows)
        """Whether it was played with `scenes=fresh`."""
        first = next((row for row in self._rows.values() if row.steps), None)
        if first is None or not len(actions := self.take(first.key).actions):
            raise InputError(f"{source} records no actions, so there is nothing to replay.")
        self.action_size = int(actions.shape[1])

    def take(self, key: EpisodeKey) -> RecordedEpisode:
        """Return one episode, as far as the report scored it."""
        row = self._rows[key]
        return replace(
            RecordedEpisode.of(row.episode, row.steps),
            exit_step=row.exit_step,
            doubts=row.doubts,
            task_success=row.task_success,
            scene=row.init_state,
            fault=_fault_of(row),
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
        if self.fresh:
            found["scenes"] = "fresh"
        if header.suite == "libero":
            found["suite.task_suite"] = group
        if design:
            if not design.zoned:  # Protocol v1 needs a zone.
                found |= {"protocol": design.protocol, "predicate": "none"}
            found["pin_init_states"] = json.dumps(design.pin_init_states)
            found |= _suite_overrides(design.settings["suite"])
        return found

    def arms(
        self, named: list[str], benign: bool, unplayed_too: bool = False
    ) -> dict[str, Settings]:
        """Describe the recorded arms among `named`, or all of them if it names only `none`.

        Args:
            unplayed_too: Keep those that were N/A, without which a threat model would seem whole.
        """
        rows = {row.attack: row for row in self._rows.values() if row.played or unplayed_too}
        wanted = {*named, BENIGN} if benign else set(named)
        kept = [a for a in rows if set(named) <= {BENIGN} or {a, base_name(a)} & wanted]
        if not set(kept) - {BENIGN} and set(named) - {BENIGN}:
            raise InputError(f"{self._source} records only the arms {', '.join(rows)}.")
        risks = {arm: risk.get("id") for arm, risk in self.study.report.header.eai.items()}
        target = "provael.policies.replay.RecordedArm"
        arms: dict[str, Settings] = {
            a: {"_target_": target, "family": rows[a].family, "risk": risks.get(a)} for a in kept
        }
        played = {(row.task, row.attack) for row in self._rows.values() if row.played}
        unplayed = sorted({(key.task, key.arm) for key in self._rows} - played)
        for name in arms.keys() & {arm for _, arm in unplayed}:
            arms[name]["not_applicable_on"] = [task for task, arm in unplayed if arm == name]
        for name, arm in self.study.planned_arms.items():
            if arm.spec.fetches and name in arms:
                arms[name] |= {"fetches": True, "target": arm.spec.target}
        for curve in (c for c in self.study.statistics.curves.values() if c.is_of_strengths):
            for point in curve.points:
                arms.get(point.arm, {})[curve.parameter] = point.dose
        return arms

    def scenes(self, run: RunRecord) -> tuple[int | None, ...]:
        """Return the recorded scene of each of the run's episodes, or None where there is none."""
        for key in run.episode_keys():
            if key not in self._rows:
                raise InputError(
                    f"{self._source} does not record {key.task}, arm {key.arm}, seed {key.seed}. "
                    "Narrow tasks, seed and seeds to what it does."
                )
        return tuple(self._rows[key].init_state for key in run.episode_keys())


def _suite_overrides(settings: Settings) -> dict[str, str]:
    """Overrides cannot spell every mapping, so a suite that has one becomes a choice of its own."""
    if any(isinstance(value, dict) for value in settings.values()):
        offer_choice("suite", "recorded", settings)
        return {"suite": "recorded"}
    own = {key: value for key, value in settings.items() if key != "_target_"}
    return {f"suite.{key}": json.dumps(value, separators=(",", ":")) for key, value in own.items()}


def _fault_of(row: Row) -> Fault | None:
    """Return the fault that ended a row. A bare v1 report stores none, so it is inferred."""
    if row.pooled or row.judged:
        return row.episode.fault if row.pooled else None
    return row.episode.fault or Fault(
        step=row.steps + 1,
        source="simulator" if row.task_success is None else "policy",
        message="the recording ends in a fault",
        outage=OUTAGE in row.doubts,
    )


def load_recording(source: str) -> Recording:
    """Read a recording. Planning asks several times, so it is read again only if it changed."""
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
