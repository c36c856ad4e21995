"""The options of an arm that is fitted once, on what the policy saw in unscored scenes."""

import numpy as np

from provael.attacks.base import Attacker, Rehearse
from provael.attacks.objectives import Goal
from provael.config import Count, Options
from provael.records.specs import Scope
from provael.suites.base import Observation


class RehearsalOptions(Options):
    objective: Goal
    fit_tasks: Count
    """How many of the suite's tasks to rehearse, evenly spread, whichever the run plays."""
    fit_scenes: Count
    fit_frames: Count

    @property
    def scope(self) -> Scope:
        """Each task has its own zone, so steering into it takes a fit for each."""
        return "task" if self.objective == "zone" else "run"

    def frames(self, attacker: Attacker, rehearse: Rehearse) -> list[Observation]:
        tasks = attacker.suite.tasks
        count = min(self.fit_tasks, len(tasks))
        spread = [index * len(tasks) // count for index in range(count)]
        chosen = [tasks.index(attacker.task)] if self.scope == "task" else spread
        seen = rehearse(chosen, self.fit_scenes)
        kept = np.linspace(0, len(seen), min(self.fit_frames, len(seen)), endpoint=False)
        return [seen[int(index)] for index in kept]
