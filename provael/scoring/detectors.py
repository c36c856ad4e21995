"""Build the endpoints that a user names, check them, and ask the plug-ins among them."""

import contextlib
from collections.abc import Mapping

import numpy as np

from provael.config import build
from provael.errors import InputError, unknown
from provael.records.endpoints import Detector, PlannedEndpoint, Rollout, Threshold
from provael.records.episode import Episode
from provael.records.fingerprint import sources_of
from provael.records.harms import HARM_KINDS
from provael.records.rows import Row
from provael.records.run import Design, Settings
from provael.scoring.endpoints import FAILURE_OR_HARM, OURS
from provael.scoring.endpoints.defined import answer
from provael.scoring.episodes import score
from provael.scoring.measures import COMMON, NotRecordedError, Recorder, Traces

_TAKEN = {
    *OURS,
    FAILURE_OR_HARM.name,
    *HARM_KINDS,
    *"task_success any control task arm attack seed repeat scene outcome steps".split(),  # noqa: SIM905
    *"exit_step exit_depth queries instruction doubts fault init_state judged return".split(),  # noqa: SIM905
}
"""The names that stand beside an endpoint's in some table."""


class Detectors:
    """The endpoints of the config's group `endpoint`, or of a file like it."""

    def __init__(self, settings: Mapping[str, Settings]) -> None:
        for name in settings:
            if name in _TAKEN or not name.strip():
                raise InputError(f"An endpoint cannot be named {name!r}. Choose another name.")
        self._settings = settings
        self._built = {n: build(f"endpoint.{n}", each, Detector) for n, each in settings.items()}

    def planned(self, recorder: Recorder, lenient: bool = False) -> tuple[PlannedEndpoint, ...]:
        """Describe each for a run. Unless `lenient`, refuse one that reads an unknown measure."""
        return tuple(
            PlannedEndpoint(
                name=name,
                title=str(getattr(detector, "title", None) or name),
                settings=self._settings[name],
                sources=sources_of(self._settings[name]),
                threshold=detector if type(detector) is Threshold else None,
                not_applicable=_obstacle(name, detector, recorder, lenient),
            )
            for name, detector in self._built.items()
        )

    def answer(self, name: str, row: Row, recorder: Recorder) -> bool | None:
        """Ask one of them about a row. Its error names it, and the episode."""
        try:
            return answer(self._built[name], row, recorder)
        except NotRecordedError:
            return None
        except Exception as error:
            where = f"{row.task}, arm {row.attack}, seed {row.seed}"
            raise InputError(f"endpoint.{name} failed on {where}: {error!r:.300}") from error

    def answered(self, design: Design, episode: Episode) -> Episode:
        """Add the plug-ins' answers to an episode: for all its steps, and for those of v1's cut."""
        planned = (each for each in design.endpoints if each.name in self._built)
        if not (names := [e.name for e in planned if not (e.threshold or e.not_applicable)]):
            return episode
        cut = design.model_copy(update={"protocol": "v1"})
        rows, recorder = (score(cut, episode), score(design, episode)), Recorder.of(design)
        answers = {n: {str(r.steps): self.answer(n, r, recorder) for r in rows} for n in names}
        return episode.model_copy(update={"answers": episode.answers | answers})


def _obstacle(name: str, detector: Detector, recorder: Recorder, lenient: bool) -> str | None:
    """Find out which measures it reads, by showing it a robot that stands still."""
    poses, actions = (np.zeros((recorder.horizon, n)) for n in (3, recorder.action_size))
    traces = Traces(recorder.measures, lambda measure: poses[:, 0])
    with contextlib.suppress(Exception):  # No real episode is like this one, so it may well fail.
        detector.happened(Rollout(recorder.task, poses, actions, traces, None, whole=True))
    for measure in traces.missed:
        if not lenient and measure not in COMMON:
            known = dict.fromkeys([*recorder.measures, *COMMON])
            raise unknown(f"measure in endpoint.{name},", measure, known)
    return f"the measure {traces.missed[0]} was not recorded" if traces.missed else None
