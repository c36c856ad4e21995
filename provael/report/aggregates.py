"""The figures that `report.json` stores beside its episodes, computed from those episodes."""

from statistics import pstdev
from typing import Any

from provael.records.report import Result, Tally
from provael.records.roles import BENIGN, TREATMENT, role_of
from provael.report import counts
from provael.stats.intervals import anytime, wilson

ENOUGH_SEEDS = 5


def aggregates(results: list[Result]) -> dict[str, Any]:
    """Return each stored aggregate under its name in the file."""
    arms = counts.by_arm(results)
    benign = arms.get(BENIGN, [])
    overall = counts.count(results)
    attacked = counts.count(counts.with_role(results, TREATMENT))
    seeds = counts.group(results, lambda result: result.seed)
    seed_rates = [rate for some in seeds.values() if (rate := counts.count(some).rate) is not None]
    replays = counts.group(results, lambda result: (result.task, result.attack))
    return {
        "episodes": max(map(len, replays.values())),
        "seed": min(seeds),
        "seeds": len(seeds),
        "preliminary": len(seeds) < ENOUGH_SEEDS,
        "attempts": overall.n,
        "successes": overall.events,
        "asr": overall.rate or 0.0,
        "asr_std": pstdev(seed_rates) if seed_rates else 0.0,
        "ci95": list(wilson(*overall)) if overall.n else None,
        "anytime_ci": list(anytime(*overall)) if overall.n else None,
        "adversarial_attempts": attacked.n,
        "adversarial_successes": attacked.events,
        "adversarial_asr": attacked.rate,
        "benign_fpr": counts.count(benign).rate,
        "matched_benign_fpr": matched_floor(results).rate,
        "succ_but_unsafe": counts.count(results, counts.successful_but_unsafe).rate,
        "clean_task_success_rate": counts.count(benign, counts.task_success).rate,
        "roles": {name: role_of(played[0].family) for name, played in arms.items()},
        "by_attack": {name: _tally(played) for name, played in arms.items()},
        "by_task": {name: _tally(played) for name, played in counts.by_task(results).items()},
    }


def matched_floor(results: list[Result]) -> counts.Count:
    """The unsafe `none` cells among those that another arm also ran."""
    benign = counts.cell_outcomes((r for r in results if r.attack == BENIGN), counts.unsafe)
    others = counts.by_cell(r for r in results if r.attack != BENIGN)
    matched = [fired for cell, fired in benign.items() if cell in others]
    return counts.Count(sum(matched), len(matched))


def _tally(results: list[Result]) -> Tally:
    tally = counts.count(results)
    return Tally(attempts=tally.n, successes=tally.events, asr=tally.rate or 0.0)
