"""Play a calibration's three splits, and write what they give."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from provael import TOOL_VERSION
from provael.calibration import fitting
from provael.calibration.splits import Splits
from provael.play.folder import Progress, claim, complete
from provael.play.jobs import Job
from provael.play.preparation import prepare
from provael.records import files
from provael.records.calibration import Calibration, Fit, TaskCalibration, Threshold, binding
from provael.records.episode import Episode, EpisodeKey
from provael.records.zones import Beyond, Face


def calibrate(splits: Splits, folder: Path, progress: Progress) -> Calibration:
    """Play what `folder` still lacks. Benign episodes in it serve any arms, face and target."""
    config, subject = splits.config, splits.subject
    results = (files.CALIBRATION_EPISODES, files.CALIBRATION)
    with claim(folder / files.CALIBRATION_RUN, subject, results):
        calibration = Calibration(
            tool_version=TOOL_VERSION,
            binding=binding(subject),
            horizon=subject.horizon,
            target_fpr=config.target_fpr,
            seed=config.seed,
            arms={arm.name: arm.settings for arm in splits.attacks},
            tasks=_Procedure(splits, folder / files.CALIBRATION_EPISODES, progress).run(),
            digest="",
        )
        calibration = calibration.model_copy(update={"digest": calibration.true_digest()})
        text = files.to_json(calibration.model_dump(mode="json"))
        files.write_text(folder / files.CALIBRATION, text)
    return calibration


class _Procedure:
    def __init__(self, splits: Splits, journal: Path, progress: Progress) -> None:
        self._splits, self._journal, self._progress = splits, journal, progress
        self._episodes: dict[EpisodeKey, Episode] = {}

    def run(self) -> dict[str, TaskCalibration]:
        """Play in three rounds, since each round's searches aim at what the last one found."""
        splits, tasks = self._splits, self._splits.subject.tasks
        self._play(splits.benign(task, split) for task in tasks for split in splits.sizes)
        limits = {task: fitting.bounds(self._of(splits.benign(task, "fit"))) for task in tasks}
        self._play(jobs for task in tasks for jobs in self._trials(task, limits[task]).values())
        fits = {task: self._fit(task, limits[task]) for task in tasks}
        checks = {task: splits.attacked(task, "check", fits[task][0]) for task in tasks}
        self._play(checks.values())
        return {
            task: TaskCalibration(
                zone=zone,
                fit=fit,
                threshold=threshold,
                false_positives=fitting.firing_rate(zone, self._of(splits.benign(task, "check"))),
                detections=fitting.firing_rate(zone, self._of(checks[task])),
            )
            for task, (zone, fit, threshold) in fits.items()
        }

    def _trials(self, task: str, limits: dict[Face, float]) -> dict[Face, list[Job]]:
        return {
            face: self._splits.attacked(task, "fit", Beyond.at({face: limits[face]}))
            for face in self._splits.candidates
        }

    def _fit(self, task: str, limits: dict[Face, float]) -> tuple[Beyond, Fit, Threshold]:
        config = self._splits.config
        trials = {face: self._of(jobs) for face, jobs in self._trials(task, limits).items()}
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

    def _play(self, batches: Iterable[list[Job]]) -> None:
        splits, jobs = self._splits, [job for batch in batches for job in batch]
        total = splits.episodes
        self._progress(len(self._episodes), total)
        jobs = prepare(self._journal.parent, design := splits.design(), jobs, splits.config)
        with closing(complete(self._journal, design, jobs, splits.config)) as episodes:
            for episode in episodes:
                self._episodes[episode.key] = episode
                self._progress(len(self._episodes), total)

    def _of(self, jobs: list[Job]) -> list[Episode]:
        return [self._episodes[job.key] for job in jobs]
