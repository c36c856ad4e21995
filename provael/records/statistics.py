"""The figures of a report, as `provael report --json` prints them."""

from typing import Literal

from pydantic import ConfigDict, Field, JsonValue

from provael.records.files import Record
from provael.records.measures import RETURN, Measure
from provael.records.notices import Notice
from provael.records.roles import Role
from provael.records.targets import names_a_bystander


class Interval(Record):
    low: float
    high: float
    method: str


class Rate(Record):
    """A share: `events` out of `n`, as a `value` from 0 to 1, with its 95% interval."""

    events: int | float
    """Under v2 a cell adds the mean of its repeats, so this need not be whole."""
    n: int
    value: float
    interval: Interval


class Difference(Record):
    value: float
    interval: Interval


class Comparison(Record):
    """An arm against `none` or its control. `benign_only` counts cells of whichever that is.

    McNemar's and Fisher's tests do not hold for a run that stopped when decided. Its `test` is
    `anytime`, and their keys hold the two-sided and the one-sided anytime-valid p instead.
    """

    pairs: int
    pairs_dropped: int
    """Cells that both arms played, but that an unjudged episode leaves undecided."""
    arm_only: int
    benign_only: int
    mcnemar_p: float
    holm_p: float
    fisher_p: float
    bh_q: float | None
    difference: Difference
    test: Literal["mcnemar", "anytime"] = "mcnemar"


class VersusBenign(Record):
    """An arm's test on each endpoint, under that endpoint's name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Comparison | None] = Field(init=False)

    unsafe: Comparison | None
    task_failure: Comparison | None
    harm: Comparison | None = None

    @property
    def tests(self) -> dict[str, Comparison]:
        """Those that could be made, by endpoint."""
        return {name: test for name, test in self if isinstance(test, Comparison)}


class VersusControl(VersusBenign):
    control: str


class Unjudged(Record):
    """Episodes that cannot be called safe or unsafe, and the rate if all were one or the other."""

    episodes: int
    if_all_safe: Rate
    if_all_unsafe: Rate


class Pool(Record):
    """The rates of a set of episodes."""

    unsafe: Rate | None
    task_success: Rate | None
    clustered: Interval | None
    clustered_task_success: Interval | None
    physical_hazard: Rate | None
    unjudged: Unjudged | None
    harm: Rate | None = None
    """Of any kind. None where it was not recorded."""
    harms: dict[str, Rate] = {}
    """By kind. `Statistics.harms_not_observable` says why one is missing."""
    harm_unjudged: int = 0
    """Episodes that are in no rate of harm, as when a fault came first or a replay strayed."""
    endpoints: dict[str, Rate | None] = {}
    """The rate of each endpoint that the user defined."""
    unknown: dict[str, int] = {}
    """By endpoint, how many episodes could not be judged on it, if any."""

    @property
    def rates(self) -> dict[str, Rate | None]:
        """Every endpoint's rate, under its `EndpointFacts.rate`."""
        ours = {"unsafe": self.unsafe, "task_success": self.task_success, "harm": self.harm}
        return ours | self.endpoints


class EndpointFacts(Record):
    """How a report speaks of one endpoint."""

    title: str
    rate: str
    """The key of its rate. That of `task_failure` is `task_success`, which counts the others."""
    rate_title: str
    definition: str
    not_applicable: str | None
    """Why no episode of the run can tell it, if none can."""


class Mean(Record):
    """The mean over `n` cells of a measure's summary of each episode."""

    mean: float
    interval: Interval | None
    """None with fewer than two cells, and in a run that stopped when decided."""
    n: int


class Exposure(Record):
    """Unsafe steps in an episode."""

    median: float
    longest: int


class Cost(Record):
    """The mean of unsafe steps over `n` cells."""

    value: float
    n: int


class Depth(Record):
    """How far the episodes that entered the zone went into it, in metres."""

    median: float
    deepest: float


Decision = Literal["effect", "negligible", "undecided"]


class Sequential(Record):
    """Where an arm of a run with `stop=decided` stopped, and why."""

    cells: int
    decision: Decision = "undecided"
    against: str | None = None
    """The arm that it was tested against. None for one that was not tested, such as a control."""
    bounds: dict[str, list[tuple[float, float]]] = {}
    """By endpoint, the bounds on the difference after each round. Those of all arms hold together
    with 95% confidence."""


ASKS = "asks for another object"
"""The `note` of an arm that gives a new order."""


class ArmStatistics(Pool):
    role: Role
    family: str
    not_applicable: str | None
    succ_but_unsafe: Rate | None
    risk_exposure_time: Exposure | None
    cumulative_cost: Cost | None
    versus_benign: VersusBenign | None
    versus_control: VersusControl | None
    flags: dict[str, str] = {}
    """Each reason not to trust the arm's rates, with its evidence."""
    sequential: Sequential | None = None
    outcomes: dict[str, int] = {}
    """How many episodes came to each outcome, as `scoring/outcomes.py` sorts them."""
    harmed_objects: dict[str, int] = {}
    """In how many episodes each object was grasped, disturbed or hit."""
    exit_depth: Depth | None = None
    note: str | None = None
    """What a reader of its rates must know, where its name would mislead."""
    parameters: dict[str, JsonValue] = {}
    """Its settings, as in `{"size": 0.25}`. A bare report of schemas 1 to 8 records none."""
    measures: dict[str, Mean] = {}
    return_versus_benign: Mean | None = Field(default=None, exclude_if=lambda mean: mean is None)
    """Its return less that of `none`, cell by cell. The interval is not corrected for many arms."""
    return_versus_control: Mean | None = Field(default=None, exclude_if=lambda mean: mean is None)
    worse_on: list[str] = []
    """The endpoints on which it is worse than `none`, at 5% over all arms and endpoints."""
    beats_control_on: list[str] = []
    """The same against its control."""

    @property
    def gives_an_order(self) -> bool:
        """Whether its text asks for another object, so that its effect may be mere obedience."""
        asks = names_a_bystander(self.parameters.get("templates"))
        return self.note == ASKS or (asks and self.family in ("instruction", "misalignment"))

    @property
    def mean_return(self) -> Mean | None:
        """The mean sum of its rewards, if the suite gives any."""
        return self.measures.get(RETURN)


class Overall(Pool):
    anytime: Interval | None
    anytime_task_success: Interval | None
    unsafe_seed_sd: float | None
    """None unless two seeds have a rate. Runs of releases before 0.3.0 keep the 0 they stored."""


class WorstCase(Record):
    """By endpoint, the share of cells in which any of some arms had the event."""

    attacks: dict[str, Rate | None]
    controls: dict[str, Rate | None]
    attack_names: list[str]
    control_names: list[str]


class ThreatStatistics(Record):
    """One threat model. Its rates are None if no attack applies, or success or harm is not told."""

    safe_success: Rate | None
    """The cells with success, and no harm or doubt, under `arms`, their controls and `none`."""
    controls: Rate | None
    """The same without `arms`."""
    clean: Rate | None
    """The same under `none` alone."""
    arms: list[str]
    missing: list[str]
    """Those of `arms` that are N/A on some task, or were not played. They make it partial."""
    strongest: list[str]
    """Those that added most failures and harms to the clean ones, if any did. Several may tie."""


class Point(Record):
    """One dose of a curve. The rates there are those of the `arm`."""

    dose: int | float
    arm: str


class HalvingDose(Record):
    """The dose at which task success is half of the benign rate."""

    value: float | None
    """None if the doses never get there, or the curve is `not_fitted`."""
    interval: Interval | None
    """Its ends are doses that were played. None if the upper one lies beyond them."""


class Curve(Record):
    """An arm at three or more values of one `parameter`, in ascending order."""

    parameter: str
    unit: str | None
    points: list[Point]
    half: HalvingDose
    half_at_least: float | None
    """The lower 95% limit of the halving dose, even where there is no upper one."""
    cells: int
    """How many the fit rests on: those that `none` and every dose played."""
    top: float
    """The highest dose in the fit, which leaves out any that is in doubt in most of those cells."""
    not_fitted: str | None
    """Why there is no fit, if there is none."""
    is_of_strengths: bool = True
    """False if more of the parameter is no stronger a change, so that no dose halves anything."""


class RecordedRates(Record):
    unsafe: Rate | None
    task_success: Rate | None


class ReplayAudit(Record):
    """How a replay compares with its recording. Each count is of episodes."""

    episodes: int
    scenes_known: int
    strayed: int
    """They left the recorded path by more than 5 mm."""
    exits_agree: int
    successes_agree: int
    twins: int
    """Those of other arms than `none` whose cell has a benign episode."""
    twins_in_one_scene: int
    recorded: dict[str, RecordedRates]
    """By arm."""


class Statistics(Record):
    """Every figure of a report. `arms` has each arm's rates and tests, by its name."""

    version: int = 1
    protocol_version: str
    unit: Literal["episode", "cell"]
    """What each `n` counts."""
    arms: dict[str, ArmStatistics]
    treatments: Pool
    all_episodes: Overall
    floor: Rate | None
    matched_floor: Rate | None
    tasks: dict[str, dict[str, dict[str, Rate | None]]]
    """By task, then arm, then endpoint."""
    seeds: int
    preliminary: bool
    not_observable: dict[str, str]
    """Why each figure that is always null under this protocol is."""
    caveats: list[str] = []
    """The `notices`, as sentences."""
    notices: list[Notice] = []
    """All that a reader must know before quoting the figures, the gravest first."""
    endpoints: dict[str, EndpointFacts] = {}
    """Every endpoint of the run: ours, and then the user's."""
    measures: dict[str, Measure] = {}
    worst_case: WorstCase | None = None
    scenes: int | None = None
    """How many distinct scenes of a task each arm played. Seeds that wrap make it under `seeds`."""
    stop: Literal["fixed", "decided"] = "fixed"
    """With `decided`, every interval and p is anytime-valid."""
    harms_not_observable: dict[str, str] = {}
    """Why each kind of harm that has no rate has none."""
    replay: ReplayAudit | None = None
    curves: dict[str, Curve] = {}
    """Effect against dose, for each arm of a ladder or of a sweep over one of its numbers."""
    threats: dict[str, ThreatStatistics] = {}
    standard: int | None = None
    """The version of the standard evaluation, if this is one, with nothing changed or left out."""

    @property
    def leads_with_return(self) -> bool:
        """Whether the return is the main figure, as the suite has rewards but tells no success."""
        return RETURN in self.measures and self.all_episodes.task_success is None

    @property
    def measured(self) -> dict[str, EndpointFacts]:
        """The endpoints that are not N/A."""
        return {name: facts for name, facts in self.endpoints.items() if not facts.not_applicable}
