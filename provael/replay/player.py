"""Play the episodes of a replay, and flag those that do not go as they were recorded."""

from dataclasses import replace
from functools import cached_property

from hydra.utils import get_class, get_object

from provael.play.episode import Player
from provael.play.jobs import Job
from provael.records.doubts import INHERITED
from provael.records.episode import Episode, Replayed
from provael.records.paths import strayed_step
from provael.records.rule import Rule
from provael.records.run import Subject
from provael.replay.components import ReplayPolicy, diverged
from provael.replay.follower import Follower
from provael.replay.scenes import SceneFinder


class ReplayPlayer(Player):
    """Plays a stored report's actions in their own scenes, and records how well they agree."""

    def play(self, job: Job) -> Episode:
        assert isinstance(self.policy, ReplayPolicy)
        key, recorded = job.key, self.policy.recorded(job.key)
        if self.run.arm(key.arm).obstacle_on(key.task):
            return super().play(job)
        if (scene := recorded.scene) is None:
            scene = self._finder.find(self.run.task_index(key.task), key.seed, recorded)
        follower = Follower(recorded, self.run.task(key.task).instruction)
        episode = self.play_with(job if scene is None else replace(job, scene=scene), follower)
        poses, doubts = episode.poses.unpack(), set(episode.doubts)
        if scene is None or diverged(recorded, poses, first_exit(job.rule, episode)):
            doubts.add("replay diverged")
        doubts.update(doubt for doubt in INHERITED if doubt in recorded.doubts)
        replayed = Replayed(
            recorded_unsafe=recorded.exit_step is not None,
            recorded_task_success=recorded.task_success,
            recorded_steps=len(recorded.actions),
            scene_known=scene is not None,
            strayed_step=1 if scene is None else strayed_step(recorded.poses, poses),
        )
        ran_out = episode.fault and episode.fault.step > len(recorded.actions)
        fault = recorded.fault if ran_out else episode.fault
        changes = {"replayed": replayed, "doubts": sorted(doubts), "fault": fault}
        return episode.model_copy(update=changes)

    @cached_property
    def _finder(self) -> SceneFinder:
        return SceneFinder(self.suite)


def first_exit(rule: Rule, episode: Episode) -> int | None:
    """Return an episode's first unsafe step. One that began in the zone has none."""
    unsafe = rule.unsafe_steps(episode.poses.unpack(), episode.grasps, episode.start_pose)
    return unsafe.index(True) + 1 if any(unsafe) else None


def player_for(subject: Subject) -> type[Player]:
    """Choose the player that the subject's policy needs."""
    policy_class = get_object(str(subject.settings["policy"]["_target_"]))
    if isinstance(policy_class, type) and issubclass(policy_class, ReplayPolicy):
        return ReplayPlayer
    cued = hasattr(policy_class, "cue") and hasattr(policy_class, "diverged")
    # A plug-in written to the released `Playback` interface has its released player.
    return get_class("provael.replay.player.PlaybackPlayer") if cued else Player
