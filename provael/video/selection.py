"""Choose the episode to film, and its benign twin."""

import logging
from pathlib import Path

from provael.config import select_tasks
from provael.errors import InputError, unknown
from provael.records import files
from provael.records.episode import Episode
from provael.records.journal import read_journal
from provael.records.roles import BENIGN, TREATMENT, is_gated
from provael.records.run import RunRecord
from provael.replay.player import first_exit
from provael.report.read.shards import find_shards
from provael.scoring.endpoints.hijacked import hijack_step
from provael.scoring.labels import base_name

_log = logging.getLogger(__name__)


def find_run(path: Path) -> Path:
    """Return the folder of the one run that `path` names."""
    first, *others = find_shards([path])
    if others:
        raise InputError(f"{path} holds {1 + len(others)} runs. Name one, such as {first}.")
    if not first.is_dir():
        raise InputError(f"A video needs a run's folder, and {first} has no {files.RUN} beside it.")
    return first


def choose_episodes(
    run: RunRecord, folder: Path, arm: str | None, task: str | None, seed: int | None
) -> list[Episode]:
    """Return the episode to film, after its benign twin if it has one.

    Of those that fit, it is the first attacked one with a hijack, an exit, a harm or a failure.
    """
    if arm and arm not in {*run.attacks, *map(base_name, run.attacks)}:
        raise unknown("arm", arm, run.attacks)
    if task:
        names = [each.name for each in run.suite.tasks]
        task = names[select_tasks([int(task) if task.isdecimal() else task], names)[0]]
    played = {e.key: e for e in read_journal(folder / files.EPISODES) if e.actions.shape[0]}
    fitting = [
        played[key]
        for key in run.episode_keys()
        if key in played and (not arm or arm in (key.arm, base_name(key.arm)))
        if (task or key.task) == key.task and seed in (None, key.seed)
    ]
    if not fitting:
        raise InputError(
            f"{folder} has no such episode. It played {', '.join(run.tasks)}, with seeds "
            f"{run.seed} to {run.seed + run.seeds - 1}, under the arms that are not N/A."
        )

    def interest(episode: Episode) -> tuple[bool, ...]:
        exits = first_exit(run.rules[episode.task], episode) is not None
        spec, failed = run.arm(episode.arm).spec, episode.success_step is None
        events = (hijack_step(run, episode) is not None, exits, bool(episode.harms), failed)
        return spec.role == TREATMENT, is_gated(spec.family), *events

    chosen = max(fitting, key=interest)
    twin = played.get(chosen.key._replace(arm=BENIGN))
    if twin is None or twin is chosen:
        return [chosen]
    if twin.init_state != chosen.init_state:
        _log.warning("The run's scenes are unpinned, so the two sides start from different ones.")
    return [twin, chosen]
