"""Read the measures of scored episodes, and summarise them for an arm."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from provael.arrays import Floats
from provael.records.endpoints import Rollout
from provael.records.measures import HAND_SPEED, RETURN, SUMMARIES, Measure
from provael.records.rows import Row
from provael.records.run import Design, is_bundled
from provael.records.schema8 import Header
from provael.records.statistics import Mean
from provael.scoring import counts
from provael.scoring.inference import Inference, inference_for

_SPEED = "hand_speed"
COMMON = (_SPEED, "force", "goal_distance", RETURN)
"""The measures that are known by name, even where a run lacks them."""
_STEP_SECONDS = {"stub": 0.05, "reach": 0.05, "libero": 0.05, "humanoid": 0.02, "metaworld": 0.0125}
"""For the records that do not say: those of earlier releases, and the reference tool's."""


class NotRecordedError(KeyError):
    """An endpoint asked for a measure that the run does not have."""


class Traces(Mapping[str, Floats]):
    """An episode's measures, each unpacked when it is asked for."""

    def __init__(self, names: Collection[str], trace: Callable[[str], Floats]) -> None:
        self._names, self._trace = names, trace
        self.missed: list[str] = []
        """The names that were asked for in vain."""

    def __getitem__(self, name: str) -> Floats:
        if name not in self._names:
            self.missed.append(name)
            raise NotRecordedError(name)
        return self._trace(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Recorder:
    """What a run records of each episode."""

    measures: Mapping[str, Measure]
    step_seconds: float | None
    """None if `hand_speed` does not follow from the poses."""
    task: str
    """The first."""
    horizon: int
    action_size: int

    @classmethod
    def of(cls, origin: Design | Header) -> "Recorder":
        """Read it off a design, or the header of a bare report, which has poses alone."""
        given: dict[str, Measure] = {}
        if isinstance(origin, Header):
            known = origin.is_ours or origin.suite == "libero"
            seconds, actions = _STEP_SECONDS.get(origin.suite) if known else None, 7
        else:
            suite = origin.suite
            seconds, actions, given = suite.step_seconds, suite.action_size, suite.measures
            if seconds is None and is_bundled(origin.settings["suite"]):
                seconds = _STEP_SECONDS.get(suite.name)
            seconds = seconds if suite.has_pose and _SPEED not in given else None
        measures = ({_SPEED: HAND_SPEED} if seconds else {}) | given
        return cls(measures, seconds, origin.tasks[0], origin.horizon, actions)

    def trace(self, row: Row, name: str) -> Floats:
        """Return one of its measures over the steps that were scored. NaN is unknown."""
        if name == _SPEED and self.step_seconds:
            moves = np.diff(row.episode.poses.unpack()[: row.steps].astype(float), axis=0)
            return np.asarray(np.sqrt((moves * moves).sum(axis=1)) / self.step_seconds)
        if (stored := row.episode.measures.get(name)) is None:
            return np.full(row.steps, np.nan)
        return stored.unpack()[: row.steps, 0].astype(float)

    def rollout(self, row: Row) -> Rollout:
        """Give an endpoint all that it may read of an episode."""
        episode = row.episode
        poses, actions = (each.unpack()[: row.steps] for each in (episode.poses, episode.actions))
        traces = Traces(self.measures, lambda name: self.trace(row, name))
        return Rollout(row.task, poses, actions, traces, row.task_success, whole=not row.faulted)

    def summary(self, row: Row, name: str) -> float | None:
        """Return what stands for an episode: None if it was cut short, or lacks a value."""
        if row.faulted or not len(trace := self.trace(row, name)):
            return None
        value = float(SUMMARIES[self.measures[name].summary](trace))
        return None if np.isnan(value) else value

    def by_cell(self, rows: list[Row], name: str) -> dict[counts.Cell, float]:
        """Average a measure's summaries over the repeats of each of one arm's cells."""
        known = {
            cell: [value for row in repeats if (value := self.summary(row, name)) is not None]
            for cell, repeats in counts.by_cell(rows).items()
        }
        return {cell: fmean(values) for cell, values in known.items() if values}

    def means(self, rows: list[Row]) -> dict[str, Mean]:
        """Average each measure over one arm's cells."""
        cells = {name: list(self.by_cell(rows, name).values()) for name in self.measures}
        return {name: mean_of(each, inference_for(rows)) for name, each in cells.items() if each}


def mean_of(values: Sequence[float], inference: Inference) -> Mean:
    """Average one value for each cell."""
    return Mean(mean=fmean(values), interval=inference.mean_interval(values), n=len(values))
