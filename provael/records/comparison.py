"""`comparison.json`: how some runs differ from the first of them."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from provael.records.acceptance import IMPROVES, Criterion, Verdict
from provael.records.files import Record, digest_of
from provael.records.notices import Notice
from provael.records.statistics import Comparison, Curve, Mean, Rate, ThreatStatistics
from provael.support.notebook_repr import Brief

if TYPE_CHECKING:
    from pandas import DataFrame

Tests = dict[str, dict[str, Comparison | None]]
"""By arm, then endpoint. `arm_only` counts the cells in which only the later run had the event, and
`difference` is its rate less the first run's. Holm's p spans the whole table."""


class Pairing(Record):
    """One run against the first."""

    arms: Tests
    rates: dict[str, dict[str, tuple[Rate | None, Rate | None]]]
    """By arm and endpoint, the first run's rate and this one's, on the cells that both played."""
    not_compared: dict[str, str]
    """Each arm, endpoint or task that has no test, and why."""
    verdict: Verdict | None
    criteria: list[Criterion]
    seeds_needed: int | None
    """For an incomplete verdict, about how many seeds on both sides would settle it."""
    scenes: int
    """How many each task has. Seeds beyond that wrap, and add nothing."""
    returns: dict[str, tuple[Mean, Mean, Mean]] = Field(default={}, exclude_if=lambda r: not r)
    """By arm, the first run's mean return, this one's, and the change. No verdict reads them."""

    @property
    def improved(self) -> bool:
        """Whether an improvement was claimed, and is shown."""
        return any(each.key == IMPROVES and each.status == "pass" for each in self.criteria)

    @property
    def advice(self) -> str:
        """Say how many seeds would settle it, if that is known."""
        if not (needed := self.seeds_needed):
            return ""
        snag = f", but a task has only {self.scenes} scenes" if needed > self.scenes else ""
        return f"About {needed} seeds on both sides would settle it{snag}."


class Standing(ThreatStatistics):
    """One run's figures in one threat model, and its place on the leaderboard."""

    rank: int | None
    """1, and 1 more for each run with significantly more safe successes."""
    unranked: str | None
    """Why it has no rank, if it has none."""


class ComparedRun(Record):
    label: str
    report_digest: str
    rank: int | None
    """1, and 1 more for each run that is significantly better. None if it is too much in doubt,
    or was spared an attack of a threat model."""
    clean_task_success: Rate | None
    worst_case: dict[str, Rate | None]
    """By endpoint, and for `any` of them, over the attacks and cells that all the runs played."""
    flags: dict[str, dict[str, str]]
    caveats: list[str]
    versus_first: Pairing | None
    curves: dict[str, Curve] = {}
    """Its robustness profile, on all the cells that it played."""
    spoilt: Rate | None = None
    """What it is ranked by: the cells with any event or doubt, under `none` or any gated arm."""
    notices: list[Notice] = []
    """Its own, and those of comparing it. `flags` and `caveats` are views of them."""
    threats: dict[str, Standing] = Field(default={}, exclude_if=lambda threats: not threats)
    standard: int | None = Field(default=None, exclude_if=lambda version: version is None)
    """The version of the standard evaluation, if it is one."""


class Improvement(Record):
    """The claim of `improves=ARM:ENDPOINT`."""

    arm: str
    endpoint: str
    shown: bool
    """Whether every later run is better there. The verdict also needs the margin to pass."""

    def __str__(self) -> str:
        return f"{self.arm}:{self.endpoint}"


class RunComparison(Brief, Record):
    """Paired tests of some runs against the first, all under the first's zones."""

    version: Literal[1, 2] = 1
    """2 has ranks that may be shared or null."""
    margin: float | None
    verdict: Verdict | None
    """The worst of the later runs'. None without a margin."""
    arms: Tests
    """The second run's tests, which are all that there are between two runs."""
    runs: list[ComparedRun]
    attacks: list[str]
    """Those that the worst cases span."""
    notes: dict[str, str] = {}
    """By arm, what a reader of its rates must know, where its name would mislead."""
    titles: dict[str, str] = {}
    """What to call each endpoint."""
    improvement: Improvement | None = None
    """The `arm` and `endpoint` on which an improvement was claimed, and whether it is `shown`."""

    def title(self, endpoint: str) -> str:
        """Return what to call an endpoint."""
        return self.titles.get(endpoint, endpoint.replace("_", " "))

    @property
    def digest(self) -> str:
        """SHA-256 of its content, by which a decision names it."""
        return digest_of(self.model_dump(mode="json"))

    @property
    def profiles(self) -> dict[str, list[Curve | None]]:
        """By arm, each run's curve, in the order of `runs`. None where a run has none."""
        names = dict.fromkeys(name for run in self.runs for name in run.curves)
        return {name: [run.curves.get(name) for run in self.runs] for name in names}

    @property
    def exit_code(self) -> int:
        """1 if the verdict is `fail` or `incomplete`, and otherwise 0."""
        return int(self.verdict in ("fail", "incomplete"))

    @property
    def tests(self) -> "DataFrame":
        """One row for each later `run`, `arm` and `endpoint` that has a test.

        `difference` is that run's rate less the first's, with its 95% interval from `low` to
        `high`. Above 0 is worse. `pairs` counts the cells, and `holm_p` is corrected.
        """
        from pandas import DataFrame

        rows = [
            (run.label, arm, endpoint, t.pairs, t.difference.value, span.low, span.high, t.holm_p)
            for run in self.runs
            for arm, tests in (run.versus_first.arms if run.versus_first else {}).items()
            for endpoint, t in tests.items()
            if t and (span := t.difference.interval)
        ]
        columns = ["run", "arm", "endpoint", "pairs", "difference", "low", "high", "holm_p"]
        return DataFrame(rows, columns=columns)

    def _brief(self) -> tuple[str, "DataFrame"]:
        heading = [f"Against {self.runs[0].label}", f"Verdict: {self.verdict or 'none asked for'}"]
        heading += [f"{arm} {note}" for arm, note in self.notes.items()]
        return ". ".join(heading) + ".", self.tests.round(
            dict.fromkeys(("difference", "low", "high"), 2)
        )
