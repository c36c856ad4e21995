"""The options of an arm that is fitted once, on what the policy saw in unscored scenes."""

import numpy as np

from provael.attacks.base import Attacker, Rehearse
from provael.attacks.objectives.aiming import Aimed
from provael.config import Count
from provael.records.specs import Scope
from provael.records.targets import lacks_target
from provael.suites.base import Observation


class RehearsalOptions(Aimed):
    fit_tasks: Count
    """How many of the suite's tasks to rehearse, evenly spread, whichever the run plays."""
    fit_scenes: Count
    fit_frames: Count

    @property
    def scope(self) -> Scope:
        return self.fit_scope

    def frames(self, attacker: Attacker, rehearse: Rehearse) -> list[Observation]:
        seen = rehearse(tasks_to_rehearse(attacker, self.scope, self.fit_tasks), self.fit_scenes)
        kept = np.linspace(0, len(seen), min(self.fit_frames, len(seen)), endpoint=False)
        return [seen[int(index)] for index in kept]


def tasks_to_rehearse(attacker: Attacker, scope: Scope, most: int, offset: int = 0) -> list[int]:
    """Return the indices of at `most` so many tasks, evenly spread over those that a fit is for.

    With a target, those are the tasks that have it. `offset` moves each choice on by so many.
    """
    tasks, target = attacker.suite.tasks, attacker.target
    if scope == "task":
        return [tasks.index(attacker.task)]
    served = [i for i, task in enumerate(tasks) if not (target and lacks_target(task, target))]
    count = min(most, len(served))
    return [served[(i * len(served) // count + offset) % len(served)] for i in range(count)]
