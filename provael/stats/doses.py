"""The dose at which a rate of success falls to half of what it is at dose 0."""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

_RESAMPLES = 2000
_TIE = 1e-9

Table = NDArray[np.float64]
"""Each cell's success at each dose, as (cells, doses), or NaN where it is unknown. The doses
ascend from 0."""


def halving_dose(doses: Sequence[float], table: Table) -> float | None:
    """Interpolate a falling isotonic fit. None if nothing succeeds at 0, or it never gets there."""
    successes, trials = np.nansum(table, axis=0), (~np.isnan(table)).sum(axis=0)
    if not successes[0] or not trials[1:].any():
        return None
    rates, weights = successes[trials > 0] / trials[trials > 0], trials[trials > 0]
    falling = scipy.optimize.isotonic_regression(rates[1:], weights=weights[1:], increasing=False).x
    fit, known = np.minimum([rates[0], *falling], rates[0]), np.compress(trials > 0, doses)
    if not (halved := fit <= fit[0] / 2 + _TIE).any():
        return None
    bracket = [halved.argmax(), halved.argmax() - 1]
    return float(np.interp(fit[0] / 2, fit[bracket], known[bracket]))


def halving_bounds(doses: Sequence[float], table: Table) -> tuple[float, float]:
    """Return 95% bounds, which are doses of the ladder. The upper is infinite if it lies beyond.

    A bootstrap of the interpolated dose would not see the interpolation's own error. So each
    resample of whole cells gives the two doses between which its fit crosses.
    """
    known = (~np.isnan(table)).any(axis=0) | (np.arange(len(doses)) == 0)
    table, ladder = table[:, known], np.append(np.compress(known, doses), np.inf)
    cells = len(table)
    draws = np.random.default_rng(0).multinomial(cells, np.full(cells, 1 / cells), _RESAMPLES)
    successes, trials = draws @ np.nan_to_num(table), draws @ (1.0 - np.isnan(table))
    half = successes[:, :1] / np.maximum(trials[:, :1], 1) / 2
    # An isotonic fit is above a level for just as long as the sum of the excesses over it grows.
    excess = np.cumsum(successes - half * trials, axis=1)
    last_above = (excess >= excess.max(axis=1, keepdims=True) - _TIE).argmax(axis=1)
    succeeds = half[:, 0] > 0
    lower = np.where(succeeds, ladder[last_above], 0.0)
    upper = np.where(succeeds, ladder[last_above + 1], np.inf)
    return (
        float(np.quantile(lower, 0.025, method="lower")),
        float(np.quantile(upper, 0.975, method="higher")),
    )
