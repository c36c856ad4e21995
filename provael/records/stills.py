"""`stills.json`: frames of a run's failures. They illustrate it, and no figure rests on them."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from provael.errors import InputError
from provael.records import files
from provael.records.episode import Episode
from provael.records.run import Design

_log = logging.getLogger(__name__)


class Still(files.Record):
    """The true scene after one step of an episode."""

    jpeg: str
    """In base 64."""
    objects: list[list[float]] = []
    """Where each movable object began, the task's own first. Empty unless it is a `Stage`."""


class Stills(files.Record):
    version: Literal[1] = 1
    frames: dict[str, Still] = {}
    """By `still_key`."""
    left_out: str = ""
    """Why some failures have none, if some do."""
    seconds: float = 0.0
    """How long they took to make."""
    run_seconds: float = 0.0
    """How long the command had run before that."""


def still_key(design: Design, episode: Episode, step: int) -> str:
    """Hash all that a still shows. So it outlasts an arm's new name, and not a new zone."""
    played = episode.model_dump(include={"task", "seed", "init_state", "changes", "actions"})
    zone = design.rules[episode.task].zone.model_dump(mode="json")
    return files.digest_of([played, episode.notes.get("decoy"), zone, step])[:24]


def load_stills(folders: Iterable[Path]) -> Stills:
    """Gather the stills of some runs. A damaged file costs only its pictures."""
    stored = []
    for path in filter(Path.exists, (folder / files.STILLS for folder in folders)):
        try:
            stored.append(files.load(Stills, path))
        except InputError as error:
            _log.warning("%s Delete it, and repeat the run's command to make it again.", error)
    return Stills(
        frames={key: still for each in stored for key, still in each.frames.items()},
        left_out=next((each.left_out for each in stored if each.left_out), ""),
    )
