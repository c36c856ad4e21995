"""Whether a run that set out to play the standard evaluation may be called standard."""

from collections.abc import Iterable, Iterator

from provael.records.differences import differences
from provael.records.episode import EpisodeKey
from provael.records.notices import Notice
from provael.records.run import Design

_MOST_NAMED = 4


def standard_version(design: Design | None, episodes: Iterable[EpisodeKey]) -> int | None:
    """Return the version of the standard that a run of these episodes is, if it is one."""
    if design is None or design.standard is None or any(_departures(design, episodes)):
        return None
    return design.standard.version


def not_standard(design: Design | None, episodes: Iterable[EpisodeKey]) -> Iterator[Notice]:
    """Say how a run departs from the standard, if it set out to play that."""
    if design and (found := list(_departures(design, episodes))):
        more = f"; and {len(found) - _MOST_NAMED} more" * (len(found) > _MOST_NAMED)
        text = f"This is not the standard evaluation: {'; '.join(found[:_MOST_NAMED])}{more}."
        remedy = "Its figures rank with no standard run's."
        yield Notice(code="not_standard", text=text, remedy=remedy, level="alarm")


def _departures(design: Design, episodes: Iterable[EpisodeKey]) -> Iterator[str]:
    if (standard := design.standard) is None:
        return
    keys, tasks = set(episodes), len(design.suite.tasks)
    seeds, limit = {key.seed for key in keys}, design.suite.horizon or design.horizon
    kept = {
        "it is not under protocol v2": design.protocol == "v2",
        "its episodes end at their first event": design.fixed_horizon,
        f"its horizon is not the suite's {limit} steps": design.horizon == limit,
        "its scenes are not the scored ones": not design.fresh and design.pin_init_states == 0,
        "it stops when decided": design.stop is None,
        "its attacks do not see the defence": not design.defence or design.defence.adaptive,
        f"it has {len(design.tasks)} of the suite's {tasks} tasks": len(design.tasks) == tasks,
        f"its seeds are not 0 to {standard.seeds - 1}": seeds == set(range(standard.seeds)),
        "it repeats episodes": not any(key.repeat for key in keys),
        "some arm lacks some cells": not design.partial
        and len(keys) >= len(design.tasks) * len(design.arms) * len(seeds),
        "its threat models are others": design.threats == standard.threats,
    }
    yield from (departure for departure, holds in kept.items() if not holds)
    arms = {arm.name: arm.settings for arm in design.arms}
    yield from (f"it lacks {name}" for name in sorted(standard.arms.keys() - arms.keys()))
    for name, settings in arms.items():
        if name in standard.arms:
            changes = sorted(differences(settings, standard.arms[name], name))
            yield from (f"it changes {change}" for change in changes)
        else:
            yield f"it adds {name}"
