"""A run's card of threat models, and the leaderboard of several runs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from provael.records.comparison import ComparedRun, RunComparison, Standing
from provael.records.statistics import Statistics, ThreatStatistics
from provael.report.write import formatting as fmt
from provael.report.write.page import Cell, Section, Table

if TYPE_CHECKING:
    from pandas import DataFrame

_HEADINGS = ("safe success", "without the attacks", "clean", "did most")
_ABOUT = (
    "A threat model is a set of arms that one kind of attacker could play. "
    "Safe success is the share of cells in which the robot did its task and no harm: under every "
    "attack of the threat model, under their controls, and with no attack. A doubtful episode "
    "counts against it. Brackets are 95% intervals. A partial figure lacks some attack."
)
_NOTICES = ("not_standard", "no_figure", "partial_threat", "doubtful_threat")


def card(statistics: Statistics) -> Section:
    """Show the safe success under each threat model, and say what was N/A."""
    rows = ([name, *_figures(threat)] for name, threat in statistics.threats.items())
    remarks = [str(notice) for notice in statistics.notices if notice.code in _NOTICES]
    title = _standard(statistics.standard) or "Threat models"
    arms = [Cell(name, ", ".join(threat.arms)) for name, threat in statistics.threats.items()]
    return Section(title, [Table(["threat model", *_HEADINGS], rows), remarks, arms], _ABOUT)


def leaderboard(comparison: RunComparison) -> Section:
    """Show the runs in each threat model, the best first."""
    entries = list(_entries(comparison))
    places = [(name, standing.rank) for name, _, standing in entries]

    def rank(name: str, standing: Standing) -> Cell:
        if standing.rank is None:
            return Cell("none", standing.unranked or "")
        return Cell(str(standing.rank), "tied" * (places.count((name, standing.rank)) > 1))

    rows = ([name, rank(name, each), run.label, *_figures(each)] for name, run, each in entries)
    version = max(run.standard or 0 for run in comparison.runs)
    return Section(
        f"Leaderboard: {_standard(version) or 'not the standard evaluation'}",
        [Table(["threat model", "rank", "run", *_HEADINGS], rows)],
        f"{_ABOUT} A run ranks below each that has significantly more, so those that the data "
        "cannot tell apart are tied. Only figures of the same arms and cells rank together.",
    )


def leaderboard_frame(comparison: RunComparison) -> "DataFrame":
    """The same, with a column for each number. It is empty if no run has a threat model."""
    from pandas import json_normalize

    def record(name: str, run: ComparedRun, standing: Standing) -> dict[str, Any]:
        lists = {key: "; ".join(value) for key, value in standing if isinstance(value, list)}
        first = {"threat": name, "rank": standing.rank, "run": run.label, "standard": run.standard}
        return (
            first | standing.model_dump(exclude_none=True) | lists | {"unranked": standing.unranked}
        )

    return json_normalize([record(*entry) for entry in _entries(comparison)]).convert_dtypes()


def _entries(comparison: RunComparison) -> Iterator[tuple[str, ComparedRun, Standing]]:
    for name in dict.fromkeys(name for run in comparison.runs for name in run.threats):
        entered = [(name, run, run.threats[name]) for run in comparison.runs if name in run.threats]
        yield from sorted(entered, key=lambda entry: _order(entry[2]))


def _order(standing: Standing) -> tuple[float, float]:
    figure = standing.safe_success
    return standing.rank or float("inf"), -figure.value if figure else 1


def _figures(threat: ThreatStatistics) -> list[Cell | str]:
    partial = "partial" * bool(threat.safe_success and threat.missing)
    return [
        Cell(fmt.rate(threat.safe_success), partial, strong=bool(threat.safe_success)),
        *map(fmt.rate, (threat.controls, threat.clean)),
        ", ".join(threat.strongest) or ("no attack added any" if threat.safe_success else ""),
    ]


def _standard(version: int | None) -> str:
    return f"The standard evaluation, version {version}" if version else ""
