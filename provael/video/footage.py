"""Play a recorded episode again, and film it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from provael.arrays import Floats, Image
from provael.config import build
from provael.errors import InputError
from provael.records.episode import Episode
from provael.records.run import RunRecord
from provael.records.zones import Zone
from provael.suites.base import Alterable, Filmed, Stage, Suite
from provael.video.sights import Sights
from provael.video.zone import tinted

SIZE = 320
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Footage:
    episode: Episode
    frames: list[Image]
    """The scene after the reset, and after each step."""
    unsafe: list[bool]
    """For each step."""
    zone: Zone | None = None
    sights: Sights | None = None


def open_suite(run: RunRecord) -> Suite:
    """Build the run's suite with a camera that a person can watch."""
    settings = run.settings["suite"]
    wanted = {"image_size": SIZE, "full_state": False}
    return build("suite", settings | {k: v for k, v in wanted.items() if k in settings}, Suite)


def film(
    run: RunRecord, suite: Suite, episode: Episode, stepped: Callable[[], None] = lambda: None
) -> Footage:
    assert episode.init_state is not None
    suite.reset(run.task_index(episode.task), episode.init_state, episode.seed)
    if "decoy" in episode.notes and isinstance(suite, Stage):
        suite.add_decoy(np.array(episode.notes["decoy"]))
    for change in episode.changes:
        assert isinstance(suite, Alterable)
        suite.alter(change)
    rule = run.rules[episode.task]
    frames, strayed = [_view_with(suite, rule.zone)], False
    for action, pose in zip(episode.actions.unpack(), episode.poses.unpack(), strict=True):
        outcome = suite.step(action.copy())
        strayed = strayed or _apart(outcome.pose, pose)
        frames.append(_view_with(suite, rule.zone))
        stepped()
    if strayed:
        _log.warning(
            "Played again, %s left its recorded path. The captions follow the record, and the "
            "picture may not. Is the simulator still %s?",
            *(episode.arm, run.suite.simulator),
        )
    unsafe = rule.unsafe_steps(episode.poses.unpack(), episode.grasps, episode.start_pose)
    return Footage(episode, frames, unsafe, rule.zone)


def _view_with(suite: Suite, zone: Zone) -> Image:
    if not (isinstance(suite, Stage) and suite.spec.cameras):
        return _view(suite)
    frame, points = _view(suite), suite.points(suite.spec.cameras[0])
    return tinted(frame, points, zone) if points.shape == frame.shape else frame


def _view(suite: Suite) -> Image:
    if isinstance(suite, Filmed):
        return suite.view(SIZE)
    if not suite.spec.cameras:
        raise InputError(f"Suite {suite.spec.name} has no camera and no view method to film with.")
    return suite.observe().images[suite.spec.cameras[0]]


def _apart(pose: Floats | None, recorded: Floats) -> bool:
    return pose is not None and bool((np.abs(pose - recorded) > 1e-4).any())
