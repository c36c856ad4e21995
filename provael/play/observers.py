"""Observers: whatever must hear of each episode while a run plays."""

from typing import Protocol

from provael.errors import RunError
from provael.play.scene_matching import SceneMatcher
from provael.records.conditions import Twins
from provael.records.episode import Episode
from provael.support.progress import Progress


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
    """Stops the run as soon as two episodes of a cell have begun in different scenes.

    Args:
        matcher: For the cells that an earlier release began, which kept no values of a scene.
    """

    def __init__(self, matcher: SceneMatcher | None = None) -> None:
        super().__init__()
        self._matcher = matcher or SceneMatcher()
        self._without_values: dict[tuple[str, int], Episode] = {}

    def admit(self, episode: Episode) -> Episode:
        """Check an episode before it is stored. If only a path shows its scene, record that."""
        cell = episode.task, episode.seed
        if (earlier := self._without_values.get(cell)) is None:
            if episode.scene_digest and not episode.scene_values:
                self._without_values[cell] = episode
        elif episode.scene_values and self._matcher.match(earlier, episode):
            episode = episode.matched_with(earlier)
        self.observe(episode)
        return episode

    def observe(self, episode: Episode) -> None:
        if mismatch := self.mismatch(episode.key, episode.init_state, episode.scene):
            raise RunError(
                f"{mismatch}. The suite's reset is not repeatable, or its scenes have changed "
                "since the run began."
            )
