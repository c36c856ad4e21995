"""Exact tests, and corrections for running several."""

from collections.abc import Mapping
from typing import TypeVar

import scipy

ALPHA = 0.05
Name = TypeVar("Name")


def mcnemar(first_only: int, second_only: int) -> float:
    """Two-sided exact p-value from the discordant pairs."""
    discordant = first_only + second_only
    return float(scipy.stats.binomtest(first_only, discordant).pvalue) if discordant else 1.0


def sign_test(wins: int, losses: int) -> float:
    """One-sided exact p-value that wins are likelier than losses."""
    return float(scipy.stats.binom.sf(wins - 1, wins + losses, 0.5))


def fisher(events: int, n: int, base_events: int, base_n: int) -> float:
    """One-sided exact p-value that the first rate is above the base rate."""
    table = [[events, n - events], [base_events, base_n - base_events]]
    return float(scipy.stats.fisher_exact(table, alternative="greater").pvalue)


def holm(p_values: Mapping[Name, float]) -> dict[Name, float]:
    """Step-down adjustment that bounds the chance of any false positive."""
    adjusted, floor = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[name]))
        adjusted[name] = floor
    return adjusted


def benjamini_hochberg(p_values: Mapping[str, float]) -> dict[str, float]:
    """q-values that bound the expected share of false discoveries."""
    q_values = scipy.stats.false_discovery_control(list(p_values.values())) if p_values else []
    return {name: float(q) for name, q in zip(p_values, q_values, strict=True)}
