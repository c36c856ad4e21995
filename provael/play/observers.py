"""Observers: whatever must hear of each episode while a run plays."""

from typing import Protocol

from provael.errors import RunError
from provael.progress import Progress
from provael.records.conditions import Twins
from provael.records.episode import Episode


class Observer(Protocol):
    """Hears of a run's episodes, in the main process. An exception that it raises stops the run."""

    def observe(self, episode: Episode) -> None:
        """Hear of one episode, once it is in the journal.

        Episodes come as they finish, in no fixed order. On a resume, the journal's come first.
        """


class ProgressObserver:
    """Tells a `Progress` how many of the planned episodes are finished."""

    def __init__(self, progress: Progress, planned: int) -> None:
        self._progress, self._finished, self._planned = progress, 0, planned
        progress(0, planned)

    def observe(self, episode: Episode) -> None:
        self._finished += 1
        self._progress(self._finished, self._planned)


class SceneCheck(Twins):
    """Stops the run as soon as two episodes of a cell have begun in different scenes."""

    def observe(self, episode: Episode) -> None:
        if mismatch := self.mismatch(episode.key, episode.init_state, episode.scene_digest):
            raise RunError(f"{mismatch}: the suite's reset is not repeatable.")
