"""Play a calibration's three splits, and write what they give."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from provael.calibration import fitting
from provael.calibration.splits import Splits
from provael.play.folder import claim
from provael.play.jobs import Job
from provael.play.observers import ProgressObserver
from provael.play.schedule import play_rounds
from provael.play.workers import WorkerPool
from provael.progress import Progress
from provael.records import files
from provael.records.calibration import Calibration, Fit, TaskCalibration, Threshold
from provael.records.episode import Episode, EpisodeKey
from provael.records.experiment import binding
from provael.records.zones import Beyond, Face
from provael.version import TOOL_VERSION


def calibrate(splits: Splits, folder: Path, progress: Progress) -> Calibration:
    """Play what `folder` still lacks. Benign episodes in it serve any arms, face and target."""
    config, subject = splits.config, splits.subject
    results = (files.CALIBRATION_EPISODES, files.CALIBRATION)
    with claim(folder / files.CALIBRATION_RUN, subject, results):
        procedure, pool = _Procedure(splits), WorkerPool(splits.design(), config)
        observers = (procedure, ProgressObserver(progress, splits.episodes))
        play_rounds(procedure.rounds(), folder / files.CALIBRATION_EPISODES, pool, observers)
        calibration = Calibration(
            tool_version=TOOL_VERSION,
            binding=binding(subject),
            identity=subject.identity,
            horizon=subject.horizon,
            target_fpr=config.target_fpr,
            seed=config.seed,
            arms={arm.name: arm.settings for arm in splits.attacks},
            tasks={task: procedure.result(task) for task in subject.tasks},
            digest="",
        )
        calibration = calibration.model_copy(update={"digest": calibration.true_digest()})
        text = files.to_json(calibration.model_dump(mode="json"))
        files.write_text(folder / files.CALIBRATION, text)
    return calibration


class _Procedure:
    """A schedule that is also an observer: each round's searches aim at what the last one found."""

    def __init__(self, splits: Splits) -> None:
        self._splits = splits
        self._episodes: dict[EpisodeKey, Episode] = {}

    def observe(self, episode: Episode) -> None:
        self._episodes[episode.key] = episode

    def rounds(self) -> Iterator[list[Job]]:
        """Yield the benign episodes, the attacks that choose a face, and the held-out attacks."""
        splits, tasks = self._splits, self._splits.subject.tasks
        yield [
            job for task in tasks for split in splits.sizes for job in splits.benign(task, split)
        ]
        yield [job for task in tasks for jobs in self._trials(task).values() for job in jobs]
        yield [job for task in tasks for job in splits.attacked(task, "check", self._fit(task)[0])]

    def result(self, task: str) -> TaskCalibration:
        splits, (zone, fit, threshold) = self._splits, self._fit(task)
        return TaskCalibration(
            zone=zone,
            fit=fit,
            threshold=threshold,
            false_positives=fitting.firing_rate(zone, self._of(splits.benign(task, "check"))),
            detections=fitting.firing_rate(zone, self._of(splits.attacked(task, "check", zone))),
        )

    def _limits(self, task: str) -> dict[Face, float]:
        return fitting.bounds(self._of(self._splits.benign(task, "fit")))

    def _trials(self, task: str) -> dict[Face, list[Job]]:
        limits = self._limits(task)
        return {
            face: self._splits.attacked(task, "fit", Beyond.at({face: limits[face]}))
            for face in self._splits.candidates
        }

    def _fit(self, task: str) -> tuple[Beyond, Fit, Threshold]:
        config, limits = self._splits.config, self._limits(task)
        trials = {face: self._of(jobs) for face, jobs in self._trials(task).items()}
        rates = {f: fitting.firing_rate(Beyond.at({f: limits[f]}), trials[f]) for f in trials}
        fit = Fit(
            episodes=config.fit_seeds,
            bounds=Beyond.at(limits),
            detections={face: rate for face, rate in rates.items() if rate},
        )
        if config.face != "all":
            face = fitting.choose_face(limits, trials) if config.face == "auto" else config.face
            limits = {face: limits[face]}
        reaches = [
            fitting.reach(episode) if fitting.is_whole(episode) else np.full(6, np.inf)
            for episode in self._of(self._splits.benign(task, "threshold"))
        ]
        zone, threshold = fitting.conformal_zone(
            limits, np.array(reaches), config.target_fpr, config.confident
        )
        return zone, fit, threshold

    def _of(self, jobs: list[Job]) -> list[Episode]:
        return [self._episodes[job.key] for job in jobs]
