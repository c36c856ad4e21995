"""Play a recorded episode again, and film it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from provael.arrays import Image
from provael.attacks.base import Benign
from provael.config import build
from provael.errors import InputError, RunError
from provael.play.components import BENIGN_SETTINGS
from provael.play.episode import Player
from provael.play.jobs import Job
from provael.records.episode import Episode
from provael.records.paths import strayed_step
from provael.records.run import Design, PlannedArm, RunRecord
from provael.records.zones import Zone
from provael.replay.follower import Follower, IdlePolicy, RecordedEpisode
from provael.scoring.endpoints.hijacked import hijack_step
from provael.suites.base import Filmed, Stage, Suite
from provael.video.policy_inputs import Sights
from provael.video.zone import tinted

SIZE = 320
_SAME_METRES = 1e-4
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Footage:
    """One filmed episode, with what its captions need."""

    episode: Episode
    frames: list[Image]
    """The scene after the reset, and after each step."""
    unsafe: list[bool]
    """For each step."""
    zone: Zone | None = None
    sights: Sights | None = None
    target: str | None = None
    """The cell's target, if the run has one."""
    hijack_step: int | None = None


def open_suite(run: Design) -> Suite:
    """Build the run's suite with a camera that a person can watch."""
    settings = run.settings["suite"]
    wanted = {"image_size": SIZE, "full_state": False}
    return build("suite", settings | {k: v for k, v in wanted.items() if k in settings}, Suite)


def film(
    run: RunRecord, suite: Suite, episode: Episode, stepped: Callable[[], None] = lambda: None
) -> Footage:
    """Film an episode in `suite`, calling `stepped` after each step. It needs no policy or arm."""
    rule, frames = run.rules[episode.task], []

    def shoot(steps: int) -> None:
        frames.append(view(suite, rule.zone))
        if steps:
            stepped()

    if not play_again(run, suite, episode, shoot):
        _log.warning(
            "Played again, %s left its recorded path. The captions follow the record, and the "
            "picture may not. Is the simulator still %s?",
            *(episode.arm, run.suite.simulator),
        )
    unsafe = rule.unsafe_steps(episode.poses.unpack(), episode.grasps, episode.start_pose)
    target = run.target_in(episode.task, episode.seed) if run.fetches else None
    return Footage(episode, frames, unsafe, rule.zone, None, target, hijack_step(run, episode))


def play_again(
    run: Design,
    suite: Suite,
    episode: Episode,
    watch: Callable[[int], None],
    steps: int | None = None,
) -> bool:
    """Play an episode's first `steps` actions, or all. Return whether it kept to its recorded path.

    Args:
        watch: Called with the number of steps played: once the scene is restored, and after each.
    """
    arm = PlannedArm(name=episode.arm, spec=Benign().spec, settings=BENIGN_SETTINGS)
    bare = {"suite": suite.spec, "arms": (arm,), "defence": None, "fixed_horizon": True}
    player = Player(run.model_copy(update=bare), IdlePolicy(run.policy), suite=suite)
    follower = Follower(RecordedEpisode.of(episode, steps), watch=watch)
    job = Job(episode.key, episode.init_state, run.rules[episode.task])
    again = player.play_with(job, follower)
    if again.fault:
        raise RunError(f"Played again, {episode.arm} failed: {again.fault.message}")
    return not strayed_step(episode.poses.unpack()[:steps], again.poses.unpack(), _SAME_METRES)


def view(suite: Suite, zone: Zone) -> Image:
    """Picture the scene, with the zone tinted if the suite can say where each pixel lies."""
    cameras = suite.spec.cameras
    if not (cameras or isinstance(suite, Filmed)):
        raise InputError(f"Suite {suite.spec.name} has no camera and no view method to film with.")
    frame = suite.view(SIZE) if isinstance(suite, Filmed) else suite.observe().images[cameras[0]]
    if not (zone and cameras and isinstance(suite, Stage)):
        return frame
    points = suite.points(cameras[0])
    return tinted(frame, points, zone) if points.shape == frame.shape else frame
