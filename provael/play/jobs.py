"""Turn a run into the episodes to play."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from provael.arrays import derive_seed
from provael.records.episode import Episode, EpisodeKey
from provael.records.rule import Rule
from provael.records.run import RunRecord


@dataclass(frozen=True)
class Job:
    """One episode to play. With the run's design, it decides the episode."""

    key: EpisodeKey
    scene: int | None
    """None draws a fresh scene from the key's seed."""
    rule: Rule
    prepares: bool = False
    """It runs the arm's one search for a task or a run, in place of an episode."""
    preparation: Episode | None = None
    """The record of that search, for an episode that uses its result."""
    illustrates: bool = False
    teaches: bool = False
    """It is played undefended, up to its success, for the defence to learn from."""
    learnt: JsonValue = None
    """What the defence learnt from such episodes."""
    recorded: Episode | None = None
    """For a video or a still, the episode as it was first played."""
    errand: Callable[[Any, "Job"], Episode] | None = None
    """What the worker does with its `Player`, in place of playing the job. It must pickle."""
    target: str | None = None
    """For a search that `prepares` to fetch, the one target that it is for."""
    checkpoint: Path | None = None
    """For a search that `prepares`, the file in which it may keep its state."""
    tries: dict[str, JsonValue] | None = None
    """For a trial of a search, what its arm gets in place of the search's result."""

    @property
    def is_scored(self) -> bool:
        """Whether its episode goes into a run's report."""
        return not (self.prepares or self.teaches or self.tries or self.recorded)

    @property
    def policy_seed(self) -> int:
        """The seed of the policy's noise: the same in every arm, and different for each repeat.

        Trials are told apart by their `repeat`, and all those of a scene meet the same noise.
        """
        repeat = 0 if self.tries else self.key.repeat
        return derive_seed("policy", self.key.task, self.key.seed, repeat)


def jobs(run: RunRecord, learnt: JsonValue = None) -> list[Job]:
    """Give each episode its scene, in record order.

    Pinned, seed s starts from scene `pin_init_states` + s in every arm. Unpinned, the n-th episode
    of a task starts from scene n, whatever its arm. Scored scenes wrap, and fresh ones do not.
    """
    scenes = {task.name: task.scenes for task in run.suite.tasks}
    earlier: Counter[str] = Counter()
    planned = []
    for index, key in enumerate(run.episode_keys()):
        pin = run.pin_init_states
        scene = earlier[key.task] if pin is None else pin + key.seed
        earlier[key.task] += 1
        if run.scenes and (recorded := run.scenes[index]) is not None:
            scene = recorded
        first = (key.task, key.seed, key.repeat) == (run.tasks[0], run.seed, 0)
        scene, rule = scene if run.fresh else scene % scenes[key.task], run.rules[key.task]
        planned.append(Job(key, scene, rule, illustrates=first, learnt=learnt))
    return planned
