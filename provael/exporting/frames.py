"""In a worker, turn a recorded episode into a frame and a label for each of its steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from provael.arrays import Floats, derive_seed
from provael.attacks.base import Steer, Tamper
from provael.play.jobs import Job
from provael.play.trace import FaultError
from provael.records.changes import SceneChange
from provael.records.episode import Episode
from provael.records.export import ACTION, PLAYED, STATE, Actions
from provael.records.paths import strayed_step
from provael.records.roles import BENIGN
from provael.records.scenes import only_hashes_differ, same_scene
from provael.replay.follower import RecordedEpisode
from provael.replay.rerun import RerunPlayer, Witness
from provael.suites.base import Coached, Observation, Suite


@dataclass(frozen=True, kw_only=True)
class ExportJob(Job):
    actions: Actions
    cameras: Mapping[str, str]
    """The column of each camera."""
    file: Path
    """Where to leave the columns, as `.npz`. They are too large for an episode's notes."""


@dataclass(kw_only=True)
class _Labeller(Witness):
    """Keeps a label for each step: the expert's action if `actions` asks, or else the policy's."""

    actions: Actions
    policy_seed: int
    every_step: bool
    """Whether to also keep what the policy would be given while it plays out a chunk."""
    labels: list[Floats] = field(default_factory=list)
    played: list[Floats] = field(default_factory=list)

    def begin(self, suite: Suite, alter: Callable[[SceneChange], None]) -> None:
        self._suite = suite

    def show(self, step: int, observe: Callable[[], Observation], tamper: Tamper) -> Observation:
        self._observe, self._tamper = observe, tamper
        return tamper(observe())

    def act(self, step: int, action: Floats, steer: Steer) -> Floats:
        if self.every_step and step not in self.given:
            shown = self._tamper(replace(self._observe(), history=(), asked=False))
            self.on_query(step, shown, derive_seed(self.policy_seed, step))
        label = self._advice(step) if self.actions in ("expert", "demonstration") else action
        self.labels.append(np.array(label, np.float32))
        drives = self.actions == "demonstration"
        self.played.append(steer(self.labels[-1]) if drives else super().act(step, action, steer))
        return self.played[-1]

    def _advice(self, step: int) -> Floats:
        if step == 1:  # By now the arm has changed the scene.
            self._expert = self._suite.expert() if isinstance(self._suite, Coached) else None
        if self._expert is None:
            raise FaultError("simulator", f"{self._suite.spec.name} has no expert for its task")
        return self._expert()


class _LeftOutError(Exception):
    """Why one episode cannot be exported."""


class ExportPlayer(RerunPlayer):
    """Writes each job's file, or else gives the cause in the episode's note `left_out`."""

    def play(self, job: Job) -> Episode:
        assert isinstance(job, ExportJob)
        assert job.recorded is not None
        try:
            np.savez(job.file, **self._columns(job))
        except _LeftOutError as cause:
            return job.recorded.model_copy(update={"notes": {"left_out": str(cause)}})
        return job.recorded.model_copy(update={"notes": {}})

    def _columns(self, job: ExportJob) -> dict[str, Any]:
        demonstrates = job.actions == "demonstration"
        first = self._pass(job, every_step=demonstrates)
        given, steps = first.given, range(1, len(first.played) + 1)
        if len(given) < len(steps):
            # An arm may draw noise or count for each frame that it is shown. So the steps between
            # queries come from a second pass, which cannot change what the policy really saw.
            given = self._pass(job, every_step=True).given | given
        labels = first.played if job.actions == "played" else first.labels
        if job.actions == "clean":
            benign = replace(job, key=job.key._replace(arm=BENIGN), preparation=None)
            labels = self._pass(benign, every_step=False).labels
        seen, suite = [given[step] for step in steps], self.run.suite
        for camera in job.cameras:
            if {each.images[camera].shape[:2] for each in seen} != {suite.frame_shape(camera)}:
                raise _LeftOutError(f"its {camera} frames are not of the size in the suite's spec")
        states = {STATE: np.array([each.state for each in seen], np.float32)}
        return {
            **{key: [each.images[camera] for each in seen] for camera, key in job.cameras.items()},
            **(states if suite.state_size else {}),
            ACTION: np.array(labels, np.float32),
            PLAYED: np.array(first.played, np.float32),
            "asked": [[step in first.given and not demonstrates] for step in steps],
            "task": [each.instruction for each in seen],
        }

    def _pass(self, job: ExportJob, every_step: bool) -> _Labeller:
        """Run the job's arm again, and leave the episode out unless that goes as it should."""
        recorded = job.recorded
        assert recorded is not None
        hook = _Labeller(
            RecordedEpisode.of(recorded),
            actions=job.actions,
            policy_seed=job.policy_seed,
            every_step=every_step,
        )
        again, faithful = self.rerun(job, hook)
        scenes = recorded.scene, again.scene
        if again.fault:
            raise _LeftOutError(again.fault.message)
        if all(scenes) and not (same_scene(*scenes) or only_hashes_differ(*scenes)):
            raise _LeftOutError("played again, it began in another scene")
        if job.actions == "demonstration":
            if again.success_step is None:
                raise _LeftOutError("the expert did not do the task in as many steps")
        elif len(hook.played) < recorded.actions.shape[0] or strayed_step(
            hook.recorded.poses, again.poses.unpack()
        ):
            raise _LeftOutError("played again, it left its recorded path")
        elif not (faithful or every_step):
            raise _LeftOutError("run again, its arm did not lead the policy to the same actions")
        return hook


class CleanExportPlayer(ExportPlayer):
    """For `clean` actions, which are the policy's own."""

    always_loads_policy = True
