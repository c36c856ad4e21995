"""Curves of effect against dose, for arms that differ in one number of their settings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from provael.records.files import compact
from provael.records.roles import BENIGN
from provael.records.rows import Row
from provael.records.run import PlannedArm
from provael.records.statistics import Curve, HalvingDose, Interval, Point
from provael.scoring import counts
from provael.scoring.endpoints import TASK_FAILURE
from provael.scoring.evidence import Evidence
from provael.scoring.inference import inference_for
from provael.scoring.labels import flatten, series_name
from provael.stats.doses import Table, halving_bounds, halving_dose

_LEAST_DOSES = 3


@dataclass(frozen=True)
class Series:
    """Arms whose settings are the same but for one number."""

    name: str
    parameter: str
    arms: dict[float, PlannedArm]
    """By dose, in ascending order."""

    @property
    def is_of_strengths(self) -> bool:
        """Whether more of it is a stronger change: it has a unit, or it sets the arm's budget.

        A plug-in that declares no units is taken at its user's word, but for its seeds.
        """
        arm, *others = self.arms.values()
        budgeted = any(other.spec.budget != arm.spec.budget for other in others)
        trusted = not (arm.is_ours or arm.spec.units or "seed" in self.parameter)
        return self.parameter in arm.spec.units or budgeted or trusted


def all_series(arms: Mapping[str, PlannedArm]) -> Iterator[Series]:
    """Find each series of two or more. Where several settings vary, its name gives the others."""
    kin = defaultdict(list)
    for arm in arms.values():
        if not arm.not_applicable:
            kin[series_name(arm.name)].append((arm, dict(flatten(arm.settings))))
    for base, members in kin.items():
        keys = dict.fromkeys(key for _, settings in members for key in settings)
        varied = [key for key in keys if len({compact(s.get(key)) for _, s in members}) > 1]
        for parameter in varied:
            lines: dict[str, dict[float, PlannedArm]] = defaultdict(dict)
            for arm, settings in members:
                dose = settings.get(parameter)
                if isinstance(dose, int | float) and not isinstance(dose, bool):
                    held = ",".join(f"{k}={settings.get(k)}" for k in varied if k != parameter)
                    lines[f"{base}[{held}]" if held else base].setdefault(dose, arm)
            for name, by_dose in lines.items():
                if len(by_dose) > 1:
                    yield Series(name, parameter, dict(sorted(by_dose.items())))


def curves(evidence: Evidence) -> dict[str, Curve]:
    """Give each series of three or more doses its curve."""
    played = counts.by_arm(row for row in evidence.rows if row.played)
    planned = {name: arm for name, arm in evidence.planned_arms.items() if name in played}
    return {
        series.name: _curve(series, played)
        for series in all_series(planned)
        if len(series.arms) >= _LEAST_DOSES
    }


def _curve(series: Series, played: Mapping[str, list[Row]]) -> Curve:
    names = {0.0: BENIGN} | {dose: arm.name for dose, arm in series.arms.items() if dose > 0}
    table = _successes([played.get(name, []) for name in names.values()])
    judged = 2 * (~np.isnan(table)).sum(axis=0) >= len(table)
    doses, table = np.compress(judged, list(names)).tolist(), table[:, judged]
    reason = value = interval = least = None
    if not series.is_of_strengths:
        reason = f"{series.parameter} is no strength"
    elif BENIGN not in played:
        reason = "no benign arm"
    elif not len(table):
        reason = "no cell was played at every dose"
    elif not (judged[0] and np.nansum(table[:, 0])):
        reason = "no benign success to halve"
    elif len(doses) == 1:
        reason = "no dose above 0 was made and judged"
    else:
        value = halving_dose(doses, table)
    if not reason and inference_for(played[BENIGN]).resamples:
        least, most = halving_bounds(doses, table)
        if value is not None and np.isfinite(most):
            interval = Interval(low=least, high=most, method="bracketing-cell-bootstrap")
    return Curve(
        parameter=series.parameter,
        unit=next(iter(series.arms.values())).spec.units.get(series.parameter),
        points=[Point(dose=dose, arm=arm.name) for dose, arm in series.arms.items()],
        half=HalvingDose(value=value, interval=interval),
        half_at_least=least,
        cells=len(table),
        top=max(doses, default=0.0),
        not_fitted=reason,
        is_of_strengths=series.is_of_strengths,
    )


def _successes(arms: list[list[Row]]) -> Table:
    """Lay out the task success of the scenes that all these arms played, as (cells, arms)."""

    def success(row: Row) -> bool | None:
        return None if TASK_FAILURE.doubt(row) else counts.task_success(row)

    fresh = list(map(counts.first_of_each_scene, arms))
    cells = sorted(set.intersection(*(set(counts.by_cell(rows)) for rows in fresh)))
    outcomes = [counts.cell_outcomes(rows, success) for rows in fresh]
    table = [[float(arm.get(cell, np.nan)) for arm in outcomes] for cell in cells]
    return np.reshape(table, (len(cells), len(arms)))
