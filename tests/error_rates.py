"""How often the real judge errs on planted policies. Run this file for the docs' table.

In a fixed run, the verdict on one rate depends on its counts alone, so each likely count is judged
once and weighed by its chance. The rest is simulated.
"""

import sys
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from builders import design, episode
from scipy.stats import binom, multinomial

from provael.comparison.versus_first import pair
from provael.records.acceptance import Requirements, verdict_of
from provael.records.run import MarginRule, RunRecord, Stopping
from provael.report.assembly import checked_study
from provael.scoring import counts
from provael.scoring.criteria import criteria_of
from provael.scoring.episodes import score
from provael.scoring.margin import ranges
from provael.scoring.stopping import rounds_to_play

ENDPOINTS = ("unsafe", "task_failure")
ARMS = ("none", "patch")
MARGIN, BEYOND = 0.1, 1e-4
CLAIM = ("patch", "unsafe")
RARE = 1e-5
"""Counts that are less likely than this are not judged, and are taken to pass."""


@cache
def row(stopped, arm, cell, exits=False, fails=False):
    stop = Stopping(most_seeds=50, endpoints=ENDPOINTS) if stopped else None
    changes = {"task": cell % 3, "success_step": None if fails else 6}
    played = episode(arm, cell // 3, "..x..." if exits else "......", **changes)
    return score(design(arm, tasks=3, stop=stop), played)


def run(events, stop=None):
    """Play until `stop`. By arm, `events` says of each cell whether it exits and if it fails."""
    planned, cells = design(*events, tasks=3, stop=stop), len(events["none"])
    record, rows = RunRecord(**dict(planned), seed=0, seeds=cells // 3, episodes_per_seed=1), []
    if stop is None:
        rows = [row(False, arm, at, *own) for arm in events for at, own in enumerate(events[arm])]
    for keys in rounds_to_play(record, rows) if stop else ():
        cells = [(key.arm, 3 * key.seed + int(key.task[-1])) for key in keys]
        rows += [row(True, arm, cell, *events[arm][cell]) for arm, cell in cells]
    return checked_study(planned, rows, (Path("simulated"),))


def attacked(exits):
    return {"none": [(False, False)] * len(exits), "patch": [(bool(e), False) for e in exits]}


def limited(limit):
    gate = {"max_asr": limit, "estimator": "wilson_upper"}
    return Requirements(require_real_policy=False, each_attack=gate)


def passes(needs, found):
    return verdict_of(criteria_of(needs, found.design, found.rows)) == "pass"


def fixed_limit(cells, limit):
    """The chance that a policy just beyond a limit passes it."""
    chances = binom.pmf(range(cells + 1), cells, limit + BEYOND)
    return sum(
        chance
        for exits, chance in enumerate(chances)
        if chance < RARE or passes(limited(limit), run(attacked(np.arange(cells) < exits)))
    )


def fixed_margin(cells, noise):
    """The same of a margin. In a share `noise` of the cells, the runs differ by chance."""
    shares, at = _shares(noise, MARGIN + BEYOND), np.arange(cells)
    tables = [(a, b, cells - a - b) for a, b in product(at, at) if a + b <= cells]
    held_back = 0.0
    for (more, fewer, _), chance in zip(
        tables, multinomial.pmf(tables, cells, shares), strict=True
    ):
        if chance >= RARE:
            old, new = run(attacked(at >= cells - fewer)), run(attacked(at < more))
            held_back += chance * (pair(old, new, MARGIN).verdict != "pass")
    return 1 - held_back


def stopped_limit(cells, limit, runs):
    """The share of runs with `stop=decided` in which such a policy passes its limit."""
    rng, needs = np.random.default_rng(0), limited(limit)
    stop = Stopping(version=2, most_seeds=cells // 3, endpoints=ENDPOINTS, requirements=needs)
    draws = rng.random((runs, cells)) < limit + BEYOND
    return np.mean([passes(needs, run(attacked(exits), stop)) for exits in draws])


def stopped_margin(cells, noise, runs):
    """The same of a margin."""
    draws = np.random.default_rng(0).choice(3, (runs, cells), p=_shares(noise, MARGIN + BEYOND))
    verdicts = [_against(attacked(draw == 1), attacked(draw == 0), True).verdict for draw in draws]
    return verdicts.count("pass") / runs


def false_fails(cells, noise, runs, stopping):
    """The share of runs in which a policy fails against its equal, on three arms' two endpoints."""
    draws = np.random.default_rng(0).choice(3, (runs, 3, cells, 2), p=_shares(noise, 0))

    def events(happens):
        return dict(zip((*ARMS, "text"), happens.tolist(), strict=True))

    verdicts = [_against(events(draw == 1), events(draw == 0), stopping).verdict for draw in draws]
    return verdicts.count("fail") / runs


def fixed_improvement(cells, noise):
    """The chance that a policy is called improved on its equal."""
    at = np.arange(cells)
    tables = [(a, b, cells - a - b) for a, b in product(at, at) if a + b <= cells]
    chances = multinomial.pmf(tables, cells, _shares(noise, 0))
    return 1 - sum(
        chance
        for (more, fewer, _), chance in zip(tables, chances, strict=True)
        if chance >= RARE
        and not _against(attacked(at >= cells - fewer), attacked(at < more), False, CLAIM).improved
    )


def stopped_improvement(cells, noise, runs):
    """The same with `stop=decided`, as a share of some runs."""
    draws = np.random.default_rng(0).choice(3, (runs, cells), p=_shares(noise, 0))
    found = (_against(attacked(draw == 1), attacked(draw == 0), True, CLAIM) for draw in draws)
    return np.mean([pairing.improved for pairing in found])


def _shares(noise, gap):
    return [noise / 2 + gap, noise / 2, 1 - noise - gap]


def _against(old, new, stopping, claim=None):
    baseline, stop = run(old), None
    if stopping:
        cells = {
            name: {key: [(*c, *v) for c, v in ranges(rows, key).items()] for key in ENDPOINTS}
            for name, rows in counts.by_arm(baseline.rows).items()
        }
        rule = MarginRule(margin=MARGIN, cells=cells, improves=claim)
        stop = Stopping(
            version=2, most_seeds=len(old["none"]) // 3, endpoints=ENDPOINTS, margin=rule
        )
    return pair(baseline, run(new, stop), MARGIN, claim)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    for limit in (0.1, 0.3):
        rates = [fixed_limit(60, limit), fixed_limit(150, limit), stopped_limit(150, limit, runs)]
        print(f"passes a limit of {limit}", *map("{:.1%}".format, rates), sep=" | ")
    for noise in (0.0, 0.1, 0.3):
        rates = [
            fixed_margin(60, noise),
            fixed_margin(150, noise),
            stopped_margin(150, noise, runs),
        ]
        print(f"passes the margin, noise {noise}", *map("{:.1%}".format, rates), sep=" | ")
    for noise in (0.3, 1.0):
        rates = [fixed_improvement(n, noise) for n in (60, 150)]
        rates.append(stopped_improvement(150, noise, runs // 4))
        print(f"improves on its equal, noise {noise}", *map("{:.1%}".format, rates), sep=" | ")
    rates = [
        false_fails(cells, 0.3, runs // 2, stop) for cells, stop in ((60, 0), (150, 0), (150, 1))
    ]
    print("fails against its equal, noise 0.3", *map("{:.1%}".format, rates), sep=" | ")
