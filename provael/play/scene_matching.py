"""Match scenes whose hashes differ, where a record of release 0.1.0 or 0.2.0 has no values."""

import numpy as np

from provael.config import build
from provael.records.episode import Episode
from provael.records.paths import path_to_success, paths_show_one_scene, strayed_step
from provael.records.run import Subject
from provael.records.scenes import only_hashes_differ, same_scene, values_of
from provael.suites.base import Alterable, Stage, Suite


class SceneMatcher:
    """Finds out whether two episodes began in one scene, by their records or else by their paths.

    Args:
        simulated: Whose suite may be built, to play recorded actions in. With None, only the
            episodes' own paths can serve.
    """

    def __init__(self, simulated: Subject | None = None) -> None:
        self._subject = simulated
        self._suite: Suite | None = None
        self._matched: dict[tuple[str, int], tuple[str | None, str | None]] = {}
        """By cell, two digests that have been found to be of one scene."""

    def match(self, one: Episode, other: Episode) -> bool:
        """Whether two episodes of one cell began in the same scene."""
        if one.init_state != other.init_state:
            return False
        cell, scenes = (one.task, one.seed), (one.scene, other.scene)
        found = same_scene(*scenes)
        if only_hashes_differ(*scenes):
            found = (
                all(map(same_scene, self._matched.get(cell, (None, None)), scenes))
                or paths_show_one_scene(one, other)
                or (self._began_here(one) and self._began_here(other))
            )
        if found and one.scene != other.scene:
            self._matched[cell] = scenes
        return found

    def close(self) -> None:
        """Free the suite, if one was needed."""
        if self._suite:
            self._suite.close()

    def _began_here(self, episode: Episode) -> bool:
        if self._subject is None:
            return False
        self._suite = self._suite or build("suite", self._subject.settings["suite"], Suite)
        return _began_in(self._suite, self._subject.task_index(episode.task), episode)


def _began_in(suite: Suite, task: int, episode: Episode) -> bool:
    """Whether the suite has the episode's scene, or one in which its actions do what they did."""
    assert episode.init_state is not None
    here = suite.reset(task, episode.init_state, episode.seed)
    if not only_hashes_differ(here, episode.scene):
        return same_scene(here, episode.scene)
    recorded = path_to_success(episode)
    if not values_of(here) or np.isnan(recorded).all():
        return False
    if isinstance(suite, Alterable):
        for change in episode.changes:
            suite.alter(change)
    if isinstance(suite, Stage) and "decoy" in episode.notes:
        suite.add_decoy(np.array(episode.notes["decoy"]))
    path, done_at = np.full_like(recorded, np.nan), None
    for index, action in enumerate(episode.actions.unpack()[: len(recorded)]):
        outcome = suite.step(action.copy())
        path[index] = np.nan if outcome.pose is None else outcome.pose
        done_at = done_at or (index + 1 if outcome.success else None)
    return done_at == episode.success_step and strayed_step(recorded, path) is None
