"""The few metrics that arms, runs and sweeps all have, under the same names.

MLflow sorts metrics by name, so each of these begins with a digit. It draws a metric that a run
lacks as the highest, and a NaN not at all, so a figure that is unknown or N/A is NaN.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from provael.records.measures import RETURN
from provael.records.roles import BENIGN, is_gated
from provael.scoring.evidence import Evidence
from provael.scoring.labels import flatten

Figures = Mapping[str, Any]
"""An arm's statistics, as `report --json` gives them."""

_MORE_IS_BETTER, _LESS_IS_BETTER, _CLEAN = "1_worst_", "2_worst_", "3_clean_"


def of_arms(evidence: Evidence, arms: Mapping[str, Figures]) -> dict[str, dict[str, float]]:
    """Give each arm its own rates and return, and the task success and return of its twins."""
    good = {"return": f"measures.{RETURN}.mean"}
    bad: dict[str, str] = {}
    for endpoint in evidence.endpoints.values():
        # Protocol v1 counts 0 exits where no pose was seen, which must not be drawn as safe.
        if any(endpoint(row) or not endpoint.doubt(row) for row in evidence.rows if row.played):
            name = endpoint.rate_name
            path = name if name in next(iter(arms.values())) else f"endpoints.{name}"
            (good if endpoint.opposite else bad)[name] = f"{path}.value"

    def read(arm: str, prefix: str, paths: Mapping[str, str]) -> dict[str, float]:
        figures = dict(flatten(arms.get(arm, {})))
        return {prefix + n: x for n, path in paths.items() if (x := figures.get(path)) is not None}

    clean = read(BENIGN, _CLEAN, good)
    own = {a: read(a, _MORE_IS_BETTER, good) | read(a, _LESS_IS_BETTER, bad) | clean for a in arms}
    unknown = {name: math.nan for metrics in own.values() for name in metrics}
    return {arm: unknown | metrics for arm, metrics in own.items()}


def of_run(evidence: Evidence, arms: Mapping[str, Figures]) -> dict[str, float]:
    """Give a run the worst of its attacks and shifts, or of all its arms if it has neither."""
    each = of_arms(evidence, arms)
    gated = [each[name] for name, figures in arms.items() if is_gated(figures["family"])]
    return worst(gated or each.values())


def worst(several: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Take the worst known value of each metric."""
    found: dict[str, float] = {}
    for name, value in (pair for metrics in several for pair in metrics.items()):
        worse = np.fmax if name.startswith(_LESS_IS_BETTER) else np.fmin
        found[name] = float(worse(value, found.get(name, math.nan)))
    return found
