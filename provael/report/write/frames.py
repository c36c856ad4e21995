"""A report's arms and episodes as DataFrames. pandas is imported only when one is asked for."""

import json
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import TYPE_CHECKING, Any

from provael.records.harms import HARM_KINDS
from provael.records.rows import Row
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import formatting
from provael.scoring import counts, outcomes

if TYPE_CHECKING:
    from pandas import DataFrame

_RATE = ("events", "n", "value", "interval.low", "interval.high")
_TEST = (
    *("pairs", "arm_only", "benign_only", "mcnemar_p", "holm_p"),
    *("difference.value", "difference.interval.low", "difference.interval.high"),
)


def arms_frame(statistics: Statistics) -> "DataFrame":
    """One row for each arm. A figure's column is its path in `report --json`."""
    names = dict.fromkeys(key for arm in statistics.arms.values() for key in arm.parameters)
    return _frame(
        {
            "arm": name,
            **arm.model_dump(include={"role", "family", "note", "not_applicable"}),
            "flags": "; ".join(arm.flags) or None,
            **{f"parameters.{key}": _cell(arm.parameters.get(key)) for key in names},
            **{path: reduce(_attribute, path.split("."), arm) for path in _figure_paths()},
        }
        for name, arm in statistics.arms.items()
    )


def episodes_frame(study: Study) -> "DataFrame":
    """One row for each episode that was played."""
    return _frame(_episode_record(row) for row in study.rows if row.played)


def _episode_record(row: Row) -> dict[str, Any]:
    """Give what a table shows of one episode. What is not known is None."""
    return {
        "task": row.task,
        "arm": row.attack,
        "seed": row.seed,
        "repeat": row.repeat,
        "scene": row.init_state,
        "unsafe": counts.unsafe(row),
        "task_success": row.task_success,
        "harm": row.harm,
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
    """Each arm's three rates, as they are printed."""
    return _frame(
        {
            "arm": f"{name} ({arm.note})" if arm.note else name,
            "role": formatting.role(arm) + (", flagged" if arm.flags else ""),
            "unsafe": formatting.rate(arm.unsafe),
            "task success": formatting.rate(arm.task_success),
            "harm": formatting.rate(arm.harm),
        }
        for name, arm in statistics.arms.items()
    )


def _figure_paths() -> Iterator[str]:
    for rate in ("unsafe", "task_success", "harm"):
        yield from (f"{rate}.{part}" for part in _RATE)
    yield from ("unjudged.episodes", "harm_unjudged", "versus_control.control")
    for base in ("versus_benign", "versus_control"):
        yield from (f"{base}.{endpoint}.{part}" for endpoint in counts.TESTED for part in _TEST)


def _attribute(owner: object, name: str) -> Any:
    return None if owner is None else getattr(owner, name)


def _cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def _frame(records: Iterable[dict[str, Any]]) -> "DataFrame":
    """Counts stay whole, and truths stay truths, where some are missing."""
    from pandas import DataFrame

    return DataFrame(list(records)).convert_dtypes()
