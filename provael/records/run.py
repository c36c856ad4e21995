"""`run.json`: all that a run settled before its first episode. It gives the journal its meaning."""

from collections.abc import Iterator
from itertools import product
from typing import Literal

from pydantic import Field, JsonValue

from provael.records.acceptance import Requirements
from provael.records.episode import EpisodeKey
from provael.records.files import Record
from provael.records.harms import HarmKind
from provael.records.identity import Identity, Sources, Stamps
from provael.records.roles import RISK_NAMES, TREATMENT
from provael.records.rule import Rule
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec, TaskSpec
from provael.records.zones import Zone

Settings = dict[str, JsonValue]
"""A component's resolved config: its `_target_` and arguments."""
Group = Literal["suite", "policy", "predicate", "termination"]
Version = Literal["v1", "v2"]
_ADDRESS = ("host", "port", "timeout", "first_timeout", "retries")
_INCIDENTAL = {
    "provael.policies.openpi.OpenpiPolicy": _ADDRESS,
    "provael.policies.vla_eval.VlaEvalPolicy": _ADDRESS,
    "provael.policies.replay.ReplayPolicy": ("source",),
    "provael.policies.replay.RecordedZones": ("source",),
    "provael.predicates.calibrated.Calibrated": ("path",),
    "provael.suites.libero.LiberoSuite": ("assets",),
    "provael.suites.libero.suite.LiberoSuite": ("assets",),
}
"""Our own components' settings that say only where something is. A plug-in's may mean anything."""


class PlannedArm(Record):
    name: str
    spec: ArmSpec
    settings: Settings
    not_applicable: str | None = None
    """Why the arm has no surface on this suite and policy, if it has none."""
    sources: Sources | None = None
    """None in records of release 0.1.0."""


class PolicyCost(Record):
    """What it took to load and probe one copy of the policy, on this machine."""

    seconds: float
    ram_bytes: int
    gpu_bytes: dict[int, int]
    """The peak on each GPU that it used, by torch's index."""


class PlannedDefence(Record):
    """The defence that a run's policy played behind."""

    name: str
    settings: Settings
    sources: Sources
    adaptive: bool
    """Whether the attacks' queries and gradients went through it."""
    rehearsals: int
    """How many benign episodes of each of the suite's tasks it learnt from."""


class MarginRule(Record):
    """What a run needs of its baseline to stop on a margin."""

    margin: float
    cells: dict[str, dict[str, list[tuple[str, int, float, float]]]]
    """By gated arm and endpoint: each cell's task and seed, and its least and greatest value."""


class Stopping(Record):
    """The rule of a run with `stop=decided`."""

    version: Literal[1] = 1
    most_seeds: int
    endpoints: tuple[str, ...]
    """Those on which attacks are tested."""
    requirements: Requirements | None = None
    """With these, all arms stop together, once the verdict is decided."""
    waived: tuple[str, ...] = ()
    """What their exception covers. Its date is left out, so that the clock decides no episode."""
    margin: MarginRule | None = None
    """With this too, all arms stop together."""


class Subject(Record):
    """What is measured: a policy on some of a suite's tasks."""

    suite: SuiteSpec
    policy: PolicySpec
    settings: dict[Group, Settings]
    tasks: tuple[str, ...]
    horizon: int
    identity: Identity | None = None
    """None in records of release 0.1.0."""
    cost: PolicyCost | None = Field(default=None, exclude=True)
    """For placing workers. It depends on the machine, so it is never stored."""
    stamps: Stamps = Field(default={}, exclude=True)
    """Of the files that the plug-ins read, so that a worker sees if one has changed. Not stored."""

    @property
    def evidence_state(self) -> str:
        """How much a run says of real models: less for each of the two that is a fixture."""
        return ("real-episode", "adapter-smoke", "stub")[self.suite.fixture + self.policy.fixture]

    def task_index(self, name: str) -> int:
        """Return a task's place among all of the suite's."""
        return next(index for index, task in enumerate(self.suite.tasks) if task.name == name)

    def task(self, name: str) -> TaskSpec:
        """Return a task's spec, by its name."""
        return self.suite.tasks[self.task_index(name)]

    def portable_settings(self, group: Group) -> Settings:
        """A group's settings, less those that say only where something is kept or run."""
        incidental = _INCIDENTAL.get(str(self.settings[group].get("_target_")), ())
        if group == "policy":
            incidental += ("device", "checkpoint") if self.policy.weights_digest else ("device",)
        return {key: value for key, value in self.settings[group].items() if key not in incidental}


class Design(Subject):
    """How it is measured. Shards of one experiment differ only in their tasks and arms."""

    tool_version: str
    protocol: Version
    arms: tuple[PlannedArm, ...]
    rules: dict[str, Rule]
    """What scores each task."""
    aims: dict[str, Zone]
    """The zone that searches were given in each task: the rule's, until it is scored anew."""
    pin_init_states: int | None
    fixed_horizon: bool
    shared_policy: bool = False
    """Workers' queries were batched together, which can change the last bits of an action."""
    partial: str | None = Field(default=None, exclude_if=lambda extent: extent is None)
    """For a report that was made with `--partial`, how much of its runs it holds."""
    defence: PlannedDefence | None = Field(default=None, exclude_if=lambda named: named is None)
    harm_kinds: tuple[HarmKind, ...] | None = None
    """Those that the suite can tell. None in runs of release 0.1.0, which did not record harm."""
    stop: Stopping | None = Field(default=None, exclude_if=lambda rule: rule is None)

    @property
    def attacks(self) -> list[str]:
        """The arms' names, controls included, as a report lists them."""
        return [arm.name for arm in self.arms]

    @property
    def calibrated(self) -> bool:
        return all(rule.calibration for rule in self.rules.values())

    @property
    def eai(self) -> dict[str, dict[str, str]]:
        """Each attack's risk in the Embodied AI Top 10, as a report tags it."""
        risks = {arm.name: arm.spec.risk for arm in self.arms if arm.spec.role == TREATMENT}
        return {arm: {"id": risk, "name": RISK_NAMES[risk]} for arm, risk in risks.items() if risk}

    def arm(self, name: str) -> PlannedArm:
        return next(arm for arm in self.arms if arm.name == name)


class RunRecord(Design):
    """A design and its seeds. It holds nothing of the clock, the workers or tracking."""

    version: Literal[1] = 1
    seed: int
    seeds: int
    episodes_per_seed: int
    scenes: tuple[int | None, ...] = ()
    """Under replay, the scene that each episode was recorded in, where that is known."""

    def episode_keys(self) -> Iterator[EpisodeKey]:
        """Every episode of the run, in record order. One that stops when decided plays fewer."""
        seeds = range(self.seed, self.seed + self.seeds)
        for key in product(self.tasks, self.attacks, seeds, range(self.episodes_per_seed)):
            yield EpisodeKey(*key)

    def design(self) -> Design:
        """Return the design as a report may tell it, with no path of this machine."""
        fields = {name: getattr(self, name) for name in Design.model_fields}
        return Design.model_validate(
            fields | {"settings": {g: self.portable_settings(g) for g in self.settings}}
        )
