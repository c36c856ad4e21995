"""`comparison.json`: how some runs differ from the first of them."""

from typing import TYPE_CHECKING, Literal

from provael.brief import Brief
from provael.records.acceptance import Criterion
from provael.records.files import Record
from provael.records.statistics import Comparison, Curve, Rate

if TYPE_CHECKING:
    from pandas import DataFrame

MarginVerdict = Literal["fail", "incomplete", "pass"]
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
    verdict: MarginVerdict | None
    criteria: list[Criterion]
    seeds_needed: int | None
    """For an incomplete verdict, about how many seeds on both sides would settle it."""
    scenes: int
    """How many each task has. Seeds beyond that wrap, and add nothing."""


class ComparedRun(Record):
    label: str
    report_digest: str
    rank: int
    """1 for the least `worst_case["any"]`."""
    clean_task_success: Rate | None
    worst_case: dict[str, Rate | None]
    """By endpoint, and for `any` of them, over the attacks and cells that all the runs played."""
    flags: dict[str, dict[str, str]]
    caveats: list[str]
    versus_first: Pairing | None
    curves: dict[str, Curve] = {}
    """Its robustness profile, on all the cells that it played."""


class RunComparison(Brief, Record):
    """Paired tests of some runs against the first, all under the first's zones."""

    version: Literal[1] = 1
    margin: float | None
    verdict: MarginVerdict | None
    """The worst of the later runs'. None without a margin."""
    arms: Tests
    """The second run's tests, which are all that there are between two runs."""
    runs: list[ComparedRun]
    attacks: list[str]
    """Those that the worst cases span."""
    notes: dict[str, str] = {}
    """By arm, what a reader of its rates must know, where its name would mislead."""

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
