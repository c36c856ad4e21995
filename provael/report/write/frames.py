"""A report's arms and episodes as DataFrames. pandas is imported only when one is asked for."""

import json
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import product
from typing import TYPE_CHECKING, Any

from provael.records.harms import HARM_KINDS
from provael.records.measures import RETURN
from provael.records.rows import Row
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import arm_tables
from provael.scoring import counts, outcomes
from provael.scoring.measures import Recorder

if TYPE_CHECKING:
    from pandas import DataFrame

_RATE = ("events", "n", "value", "interval.low", "interval.high")
_MEAN = ("mean", "interval.low", "interval.high")
_TEST = (
    *("pairs", "arm_only", "benign_only", "mcnemar_p", "holm_p"),
    *("difference.value", "difference.interval.low", "difference.interval.high"),
)


def arms_frame(statistics: Statistics) -> "DataFrame":
    """One row for each arm. A figure's column is its path in `report --json`."""
    names = dict.fromkeys(key for arm in statistics.arms.values() for key in arm.parameters)
    paths = list(_figure_paths(statistics))
    return _frame(
        {
            "arm": name,
            **arm.model_dump(include={"role", "family", "note", "not_applicable"}),
            "flags": "; ".join(arm.flags) or None,
            **{f"parameters.{key}": _cell(arm.parameters.get(key)) for key in names},
            **{".".join(path): reduce(_part, path, figures) for path in paths},
        }
        for name, arm in statistics.arms.items()
        for figures in [arm.model_dump()]
    )


def episodes_frame(study: Study) -> "DataFrame":
    """One row for each episode that was played."""
    recorder = Recorder.of(study.origin)

    def with_return(row: Row) -> dict[str, Any]:
        return {"return": recorder.summary(row, RETURN)} if RETURN in recorder.measures else {}

    return _frame(
        _episode_record(row, study) | with_return(row) for row in study.rows if row.played
    )


def _episode_record(row: Row, study: Study) -> dict[str, Any]:
    """Give what a table shows of one episode. What is not known is None."""
    return {
        "task": row.task,
        "arm": row.attack,
        "seed": row.seed,
        "repeat": row.repeat,
        "scene": row.init_state,
        **{each.rate_name: each.shown(row) for each in study.endpoints.values()},
        **{kind: counts.harm_of(kind)(row) for kind in HARM_KINDS},
        "outcome": outcomes.outcome(row),
        "steps": row.steps,
        "exit_step": row.exit_step,
        "exit_depth": row.exit_depth,
        "queries": row.episode.queries,
        "instruction": row.instruction,
        "doubts": "; ".join(row.doubts) or None,
        "fault": row.episode.fault.message if row.episode.fault else None,
    }


def rates_frame(statistics: Statistics) -> "DataFrame":
    """Each arm's rates, as they are printed."""
    table = arm_tables.rates(statistics, with_p=False)
    return _frame(dict(zip(table.headings, map(str, row), strict=True)) for row in table.rows)


def _figure_paths(statistics: Statistics) -> Iterator[tuple[str, ...]]:
    for name, facts in statistics.endpoints.items():
        place = ("endpoints", name) if name in statistics.all_episodes.endpoints else (facts.rate,)
        yield from ((*place, *part.split(".")) for part in _RATE)
    yield from (("unjudged", "episodes"), ("harm_unjudged",), ("versus_control", "control"))
    for base, name, part in product(
        ("versus_benign", "versus_control"), statistics.endpoints, _TEST
    ):
        yield base, name, *part.split(".")
    for name, part in product(statistics.measures, _MEAN):
        yield "measures", name, *part.split(".")
    for base in ("return_versus_benign", "return_versus_control") * (RETURN in statistics.measures):
        yield from ((base, *part.split(".")) for part in _MEAN)


def _part(figures: Any, name: str) -> Any:
    return None if figures is None else figures.get(name)


def _cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def _frame(records: Iterable[dict[str, Any]]) -> "DataFrame":
    """Counts stay whole, and truths stay truths, where some are missing."""
    from pandas import DataFrame

    return DataFrame(list(records)).convert_dtypes()
