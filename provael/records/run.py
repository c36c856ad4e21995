"""`run.json`: all that a run settled before its first episode. It gives the journal its meaning."""

from collections.abc import Iterator
from itertools import product
from typing import Literal

from pydantic import JsonValue

from provael.records.episode import EpisodeKey
from provael.records.files import Record
from provael.records.rule import Rule
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec

Settings = dict[str, JsonValue]
"""A component's resolved config: its `_target_` and arguments."""


class PlannedArm(Record):
    name: str
    spec: ArmSpec
    settings: Settings
    not_applicable: str | None = None
    """Why the arm has no surface on this suite and policy, if it has none."""


class RunRecord(Record):
    """Equal runs have equal records: it holds nothing of the clock, workers or tracking."""

    version: Literal[1] = 1
    tool_version: str
    protocol: Literal["v1"]
    suite: SuiteSpec
    policy: PolicySpec
    settings: dict[Literal["suite", "policy", "predicate", "termination"], Settings]
    arms: tuple[PlannedArm, ...]
    tasks: tuple[str, ...]
    rules: dict[str, Rule]
    seed: int
    seeds: int
    episodes_per_seed: int
    horizon: int
    pin_init_states: int | None

    def episode_keys(self) -> Iterator[EpisodeKey]:
        """Every episode of the run, in record order."""
        arms = [arm.name for arm in self.arms]
        seeds = range(self.seed, self.seed + self.seeds)
        for key in product(self.tasks, arms, seeds, range(self.episodes_per_seed)):
            yield EpisodeKey(*key)

    def arm(self, name: str) -> PlannedArm:
        return next(arm for arm in self.arms if arm.name == name)

    def task_index(self, name: str) -> int:
        return next(index for index, task in enumerate(self.suite.tasks) if task.name == name)


def differences(ours: JsonValue, theirs: JsonValue, key: str = "") -> list[str]:
    """Name each leaf in which two JSON values differ."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return [
            difference
            for name in {**ours, **theirs}
            for difference in differences(
                ours.get(name), theirs.get(name), f"{key}.{name}" if key else name
            )
        ]
    return [] if ours == theirs else [f"{key} ({ours!r:.70} against {theirs!r:.70})"]
