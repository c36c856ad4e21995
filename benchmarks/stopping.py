"""What `stop=decided` saves in cells and loses in power, by simulation. It prints the docs' table.

The design is the main job's: ten tasks, two attacks and three endpoints. One has an effect.
"""

from functools import cache

import numpy as np

from provael.stats.sequential import log_evidence
from provael.stats.significance import ALPHA, mcnemar

TASKS, ATTACKS, ENDPOINTS, RUNS = 10, 2, 3, 4000
CONTROL = 0.1
"""The control's rate. The attack's differs by task, up to half the effect to either side."""


@cache
def shows_effect(wins: int, losses: int) -> bool:
    alpha = ALPHA / (2 * ATTACKS * ENDPOINTS)
    return log_evidence({1.0: wins, -1.0: losses}, 0.0) >= -np.log(alpha)


@cache
def is_significant(wins: int, losses: int) -> bool:
    return wins > losses and mcnemar(wins, losses) <= ALPHA / ATTACKS


def main() -> None:
    rng = np.random.default_rng(0)
    print("| effect | cap | cells played | found when stopping | found by the fixed test |")
    print("|-|-|-|-|-|")
    for effect in (0.6, 0.4, 0.2, 0.1):
        for seeds in (5, 20):
            rates = CONTROL + effect * np.linspace(0.5, 1.5, TASKS)
            arm, control = (rng.random((RUNS, seeds, TASKS)) < p for p in (rates, CONTROL))
            wins, losses = (c.sum(axis=2).cumsum(axis=1) for c in (arm & ~control, ~arm & control))
            decided = np.vectorize(shows_effect)(wins, losses)
            rounds = np.where(decided.any(axis=1), decided.argmax(axis=1) + 1, seeds)
            fixed = np.vectorize(is_significant)(wins[:, -1], losses[:, -1])
            print(
                f"| +{100 * effect:.0f} | {TASKS * seeds} | {TASKS * rounds.mean():.0f} "
                f"| {decided.any(axis=1).mean():.0%} | {fixed.mean():.0%} |"
            )


if __name__ == "__main__":
    main()
