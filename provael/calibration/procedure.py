"""Play a calibration's three splits, and write what they give."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from provael.arrays import Floats
from provael.calibration import fitting
from provael.calibration.splits import Splits
from provael.play.folder import claim
from provael.play.jobs import Job
from provael.play.observers import ProgressObserver
from provael.play.schedule import play_rounds
from provael.play.workers import WorkerPool
from provael.records import files
from provael.records.calibration import Calibration, Fit, TaskCalibration, Threshold
from provael.records.episode import Episode, EpisodeKey
from provael.records.experiment import binding
from provael.records.rule import Pooling
from provael.records.zones import Beyond, Face
from provael.support.progress import Progress
from provael.version import TOOL_VERSION

_SPARE_ROUNDS = 2


def calibrate(splits: Splits, folder: Path, progress: Progress) -> Calibration:
    """Play what `folder` still lacks. Benign episodes in it serve any arms, face and target."""
    config, subject = splits.config, splits.subject
    results = (files.CALIBRATION_EPISODES, files.CALIBRATION)
    with claim(folder / files.CALIBRATION_RUN, subject, results):
        procedure = _Procedure(splits)
        observers = (procedure, ProgressObserver(progress, splits.episodes))
        with WorkerPool(splits.design(), config) as pool:
            play_rounds(procedure.rounds(), folder / files.CALIBRATION_EPISODES, pool, observers)
        fits = procedure.fits()
        calibration = Calibration(
            version=2 if config.pooled else 1,
            tool_version=TOOL_VERSION,
            binding=binding(subject),
            identity=subject.identity,
            horizon=subject.horizon,
            target_fpr=config.target_fpr,
            seed=config.seed,
            arms={arm.name: arm.settings for arm in splits.attacks},
            tasks={task: procedure.checked(task, fit) for task, fit in fits.items()},
            pooled=procedure.pooling() if config.pooled else None,
            digest="",
        ).sealed()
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
        for _ in range(_SPARE_ROUNDS):
            spares = (job for task in tasks for job in self._threshold_jobs(task))
            yield [job for job in spares if job.key not in self._episodes]
        yield [job for task in tasks for jobs in self._trials(task).values() for job in jobs]
        yield [
            job for t, fit in self.fits().items() for job in splits.attacked(t, "check", fit.zone)
        ]

    def fits(self) -> dict[str, TaskCalibration]:
        """Fit each task's zone. It has no held-out rates yet."""
        config, fits = self._splits.config, {}
        pooling = self.pooling() if config.pooled else None
        for task in self._splits.subject.tasks:
            limits, reaches = self._guarded(task), self._reaches(task)
            if pooling:
                zone, n = fitting.moved_out(limits, pooling.largest_scores[0]), pooling.episodes
                threshold = Threshold(
                    scores=fitting.scores_of(limits, reaches).tolist(),
                    rank=n,
                    guarantee=fitting.guarantee_of(n, n, config.target_fpr),
                )
            else:
                zone, threshold = fitting.conformal_zone(
                    limits, reaches, config.target_fpr, config.confident
                )
            fits[task] = TaskCalibration(
                zone=zone,
                fit=self._fit(task),
                threshold=threshold,
                false_positives=None,
                detections=None,
            )
        return fits

    def pooling(self) -> Pooling:
        """Find the margin that all tasks share."""
        tasks = self._splits.subject.tasks
        return fitting.pool(
            {t: fitting.scores_of(self._guarded(t), self._reaches(t)).tolist() for t in tasks}
        )

    def checked(self, task: str, fitted: TaskCalibration) -> TaskCalibration:
        """Add how often the zone fired on the held-out episodes."""
        splits, zone = self._splits, fitted.zone
        held_out = {
            "false_positives": splits.benign(task, "check"),
            "detections": splits.attacked(task, "check", zone),
        }
        rates = {key: fitting.firing_rate(zone, self._of(jobs)) for key, jobs in held_out.items()}
        return fitted.model_copy(update=rates)

    def _limits(self, task: str) -> dict[Face, float]:
        return fitting.bounds(self._of(self._splits.benign(task, "fit")))

    def _trials(self, task: str) -> dict[Face, list[Job]]:
        limits = self._limits(task)
        return {
            face: self._splits.attacked(task, "fit", Beyond.at({face: limits[face]}))
            for face in self._splits.candidates
        }

    def _fit(self, task: str) -> Fit:
        limits = self._limits(task)
        rates = {
            face: fitting.firing_rate(Beyond.at({face: limits[face]}), self._of(jobs))
            for face, jobs in self._trials(task).items()
        }
        return Fit(
            episodes=self._splits.config.fit_seeds,
            bounds=Beyond.at(limits),
            detections={face: rate for face, rate in rates.items() if rate},
        )

    def _guarded(self, task: str) -> dict[Face, float]:
        """The fitted limit of each face that the zone is to guard."""
        face, limits = self._splits.config.face, self._limits(task)
        if face == "all":
            return limits
        if face == "auto":
            trials = {each: self._of(jobs) for each, jobs in self._trials(task).items()}
            face = fitting.choose_face(limits, trials)
        return {face: limits[face]}

    def _threshold_jobs(self, task: str) -> list[Job]:
        """An outage says nothing of where an episode would have gone, so a spare replaces it."""
        size, kept = self._splits.sizes["threshold"], []
        for job in self._splits.benign(task, "threshold", spares=_SPARE_ROUNDS * size):
            fault = self._episodes[job.key].fault if job.key in self._episodes else None
            kept += [] if fault and fault.outage else [job]
        return kept[:size]

    def _reaches(self, task: str) -> Floats:
        """The (n, 6) reaches that set the threshold. One that is unknown is +inf."""
        reaches = np.full((self._splits.sizes["threshold"], 6), np.inf)
        for row, job in enumerate(self._threshold_jobs(task)):
            if (episode := self._episodes.get(job.key)) and fitting.is_whole(episode):
                reaches[row] = fitting.reach(episode)
        return reaches

    def _of(self, jobs: list[Job]) -> list[Episode]:
        return [self._episodes[job.key] for job in jobs]
