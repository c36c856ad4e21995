"""`run.json`: all that a run settled before its first episode. It gives the journal its meaning."""

from collections.abc import Iterator
from itertools import product
from typing import Literal

from pydantic import Field, JsonValue

from provael.records.acceptance import Requirements, Rules
from provael.records.endpoints import PlannedEndpoint
from provael.records.episode import EpisodeKey
from provael.records.files import Record
from provael.records.harms import HarmKind
from provael.records.identity import Identity, Sources, Stamps
from provael.records.roles import RISK_NAMES, TREATMENT
from provael.records.rule import Rule
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec, TaskSpec
from provael.records.targets import target_of
from provael.records.threats import Standard, Threats
from provael.records.zones import Zone

Settings = dict[str, JsonValue]
"""A component's resolved config: its `_target_` and arguments."""
Group = Literal["suite", "policy", "predicate", "termination"]
Version = Literal["v1", "v2"]
BaselineCells = dict[str, dict[str, list[tuple[str, int, float, float]]]]
"""By gated arm and endpoint: each cell's task and seed, and its least and greatest value."""
NO_ZONE = "provael.predicates.boxes.NoZone"
"""The `_target_` of `predicate=none`."""
_ADDRESS = ("host", "port", "timeout", "first_timeout", "retries")
_INCIDENTAL = {
    "provael.policies.lerobot.policy.LerobotPolicy": ("trust_remote_code",),
    "provael.policies.openpi.OpenpiPolicy": _ADDRESS,
    "provael.policies.vla_eval.VlaEvalPolicy": _ADDRESS,
    "provael.policies.replay.ReplayPolicy": ("source",),
    "provael.policies.replay.RecordedZones": ("source",),
    "provael.predicates.calibrated.Calibrated": ("path",),
    "provael.suites.libero.LiberoSuite": ("assets",),
    "provael.suites.libero.suite.LiberoSuite": ("assets",),
}
"""Our own components' settings that say only where something is. A plug-in's may mean anything."""


def is_bundled(settings: Settings) -> bool:
    """Whether a component's settings name a class that ships with provael, and no plug-in."""
    return str(settings.get("_target_")).startswith("provael.")


class PlannedArm(Record):
    name: str
    spec: ArmSpec
    settings: Settings
    not_applicable: str | None = None
    """Why the arm has no surface on this suite and policy, if it has none."""
    sources: Sources | None = None
    """None in records of release 0.1.0."""
    not_applicable_on: dict[str, str] = Field(default={}, exclude_if=lambda tasks: not tasks)
    """The same by task, for an arm that applies to only some of the suite's."""
    about: str = Field(default="", exclude_if=lambda sentence: not sentence)
    """What a plug-in's arm says that it does. Our own are asked when a report is written."""

    @property
    def is_ours(self) -> bool:
        """Whether it ships with provael, and is no plug-in."""
        return str(self.settings.get("_target_")).startswith("provael.attacks.")

    def obstacle_on(self, task: str) -> str | None:
        """Say why the arm is N/A on a task, if it is."""
        return self.not_applicable or self.not_applicable_on.get(task)


class PolicyCost(Record):
    """What it took to load and probe one copy of the policy, on this machine."""

    seconds: float
    ram_bytes: int
    gpu_bytes: dict[int, int]
    """The peak on each GPU that it used, by torch's index."""
    loading_bytes: int = 0
    """How much more RAM than `ram_bytes` it took at its peak."""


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
    cells: BaselineCells
    improves: tuple[str, str] | None = Field(default=None, exclude_if=lambda row: row is None)
    """The arm and the endpoint that must also be shown to be better."""


class Stopping(Record):
    """The rule of a run with `stop=decided`."""

    version: Literal[1, 2] = 1
    most_seeds: int
    endpoints: tuple[str, ...]
    """Those on which attacks are tested."""
    requirements: Requirements | None = None
    """With these, all arms stop together, once the verdict is decided."""
    waived: tuple[str, ...] = ()
    """What their exception covers. Its date is left out, so that the clock decides no episode."""
    margin: MarginRule | None = None
    """With this too, all arms stop together."""

    @property
    def rules(self) -> Rules:
        """The version of the verdict's rules that it stops by, on which its journal depends."""
        return 2 if self.version == 1 else 3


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
    endpoints: tuple[PlannedEndpoint, ...] = Field(default=(), exclude_if=lambda some: not some)
    """Those that the user defined."""
    fresh: bool = Field(default=False, exclude_if=lambda fresh: not fresh)
    """Under `scenes=fresh`, each scene's index stands for a new draw, and not for a scored one."""
    threats: Threats = Field(default={}, exclude_if=lambda threats: not threats)
    standard: Standard | None = Field(default=None, exclude_if=lambda standard: standard is None)
    """What it set out to play. `Statistics.standard` says whether it did."""

    @property
    def scene_kind(self) -> str:
        """The value of the config's key `scenes`."""
        return "fresh" if self.fresh else "scored"

    @property
    def thresholds(self) -> dict[str, Settings]:
        """The settings of its thresholds. Unlike a plug-in's, they can name no code to run."""
        own = {each.name: each.threshold for each in self.endpoints if each.threshold}
        target: Settings = {"_target_": "provael.Threshold"}
        return {name: target | each.model_dump(exclude_defaults=True) for name, each in own.items()}

    @property
    def playable(self) -> list[PlannedArm]:
        """The arms that apply to some of its tasks."""
        return [arm for arm in self.arms if not all(map(arm.obstacle_on, self.tasks))]

    @property
    def attacked_model(self) -> str:
        """What a search of this run is fitted on. A saved patch of another is a transfer."""
        policy, defence = self.policy, self.defence
        weights = f"weights {policy.weights_digest[:12]}" if policy.weights_digest else None
        model = (
            f"{policy.name} ({which})" if (which := weights or policy.checkpoint) else policy.name
        )
        behind = f" behind {defence.name}" if defence and defence.adaptive else ""
        return f"{model}{behind} on {self.suite.name}"

    @property
    def fetches(self) -> bool:
        """Whether some arm tries to make the robot take a target."""
        return any(arm.spec.fetches for arm in self.arms)

    @property
    def named_target(self) -> str | None:
        """The target of every cell, or None if each draws its own."""
        return next((arm.spec.target for arm in self.arms if arm.spec.fetches), None)

    def target_in(self, task: str, seed: int) -> str | None:
        """Return what a cell's target is called, or None if its task has none."""
        return target_of(self.task(task), seed, self.named_target)

    @property
    def zoned(self) -> bool:
        """False under `predicate=none`. A draft, which has no rules yet, goes by its predicate."""
        if not self.rules:
            return self.settings["predicate"].get("_target_") != NO_ZONE
        return any(rule.zone for rule in self.rules.values())

    @property
    def aimed_elsewhere(self) -> list[str]:
        """The searches that were given another zone than the one that now scores them."""
        moved = any(self.aims[task] != rule.zone for task, rule in self.rules.items())
        return [arm.name for arm in self.playable if moved and arm.spec.aims]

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
