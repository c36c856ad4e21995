"""Count a run's episodes, and scale a short trial up to its queries, time and memory."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from provael.brief import Brief
from provael.config import RunConfig
from provael.errors import InputError
from provael.forecast.trial import WARM_UP, Timing, TrialPlayer
from provael.play.components import BENIGN_SETTINGS
from provael.play.hardware import placement_for
from provael.play.jobs import Job
from provael.play.plan import with_rules
from provael.play.worker_process import WorkerProcess
from provael.play.workers import WorkerPool
from provael.progress import duration
from provael.records.episode import EpisodeKey
from provael.records.files import Record
from provael.records.roles import BENIGN
from provael.records.rule import Rule
from provael.records.run import PlannedArm, RunRecord
from provael.records.specs import ArmSpec
from provael.replay.planning import is_replay
from provael.runner import CheckedRun, check
from provael.scoring.power import smallest_effect

if TYPE_CHECKING:
    from pandas import DataFrame

_REPORT_SECONDS, _REPORT_SECONDS_AN_EPISODE = 2.5, 0.001
"""What starting the command and writing its reports take, on a machine of today."""
_CALIBRATION_ROUNDS = 2


class Forecast(Brief, Record):
    """What a run will take, and what it can show. With `stop=decided`, these are for its cap."""

    episodes: int
    """All that will be played, the calibration's included. An arm that is N/A plays none."""
    calibration_episodes: int
    """Those that are not scored: a calibration's, and those that a defence learns from."""
    queries: int
    """Observations put to the policy, by episodes and by searches."""
    seconds: float
    """The time on this machine, scaled up from a trial of a few seconds of each arm."""
    smallest_effect: float | None
    """The least rise in a rate, from 0 to 1, that is found four times in five. None if the run
    has no test, or too few cells for one to be significant."""
    workers: int
    ram_bytes: int
    """Of the workers and the main process together."""
    gpu_bytes: int
    """Of one copy of the policy."""
    untimed: list[str]
    """Arms whose search outlasted the trial and gives no measure of what is left. They take
    longer, and make more queries, than is counted here."""

    def _brief(self) -> tuple[str, "DataFrame"]:
        from pandas import DataFrame

        counts = self.model_dump(include={"episodes", "calibration_episodes", "queries", "workers"})
        effect = self.smallest_effect and round(self.smallest_effect, 2)
        row = counts | {"GB of RAM": round(self.ram_bytes / 1e9, 1), "smallest_effect": effect}
        more = f", and more for {', '.join(self.untimed)}" if self.untimed else ""
        return f"The run will take about {duration(self.seconds)}{more}.", DataFrame([row])


@dataclass(frozen=True)
class _Cost:
    seconds: float
    queries: float


def forecast(config: RunConfig, folder: Path) -> Forecast:
    """Check the run as playing it would, and time a trial. It writes nothing."""
    if is_replay(config):
        raise InputError("A replay asks no policy, so there is nothing to plan. Just play it.")
    began, spare = time.monotonic(), WorkerProcess(config.suite, config.policy)
    try:
        checked = check(config, folder)
        run = _for_trial(config, checked)
        workers = len(placement_for(run, run.arms, config.workers, run.shared_policy).gpus)
        pool = WorkerPool(run, config.model_copy(update={"workers": 1}), TrialPlayer, spare)
        timings = {episode.key: Timing.of(episode) for episode in pool.play(_trial_jobs(run))}
    finally:
        spare.stop()
    trials = {key.arm: timing for key, timing in timings.items() if key.repeat != WARM_UP}
    loads = [timing.seconds for key, timing in timings.items() if key.repeat == WARM_UP]
    start_up = time.monotonic() - began - sum(timing.seconds for timing in timings.values())

    arms = [arm for arm in checked.draft.arms if not arm.not_applicable]
    each = len(run.tasks) * run.seeds * run.episodes_per_seed
    extra = checked.zones.pending.episodes if checked.zones.pending else 0
    extra += run.defence.rehearsals * len(run.suite.tasks) if run.defence else 0
    costs = [(each, _episode_cost(run, arm, trials)) for arm in arms]
    costs += [(extra, _steps_cost(run, trials[BENIGN], run.horizon))]
    costs += [
        (len(run.tasks) if arm.spec.scope == "task" else 1, _search_cost(run, arm, trials))
        for arm in arms
        if arm.spec.scope != "episode"
    ]
    rounds = (run.seeds if run.stop else 1) + (_CALIBRATION_ROUNDS if extra else 0)
    episodes = each * len(arms) + extra
    workers = min(workers, episodes)
    work = sum(count * cost.seconds for count, cost in costs)
    work += (len(run.tasks) - 1) * rounds * loads[-1]
    seconds = (start_up + loads[0]) * (2 if extra else 1) + work / workers
    return Forecast(
        episodes=episodes,
        calibration_episodes=extra,
        queries=round(sum(count * cost.queries for count, cost in costs)),
        seconds=round(seconds + _REPORT_SECONDS + episodes * _REPORT_SECONDS_AN_EPISODE, 1),
        smallest_effect=smallest_effect(checked.draft),
        workers=workers,
        ram_bytes=workers * max(timing.ram_bytes for timing in timings.values())
        + psutil.Process().memory_info().rss,
        gpu_bytes=sum(run.cost.gpu_bytes.values()) if run.cost else 0,
        untimed=[
            arm.name
            for arm in arms
            if arm.spec.scope != "episode" and not (trials[arm.name].whole or arm.spec.query_budget)
        ],
    )


def _for_trial(config: RunConfig, checked: CheckedRun) -> RunRecord:
    """Give the draft a benign arm, and zones for its searches to aim at."""
    run = checked.draft
    if checked.zones.pending:
        stand_in = Rule(zone=run.suite.default_zone)
        run = run.model_copy(update={"rules": dict.fromkeys(run.tasks, stand_in)})
    else:
        run = with_rules(config, run, checked.zones.rules)
    benign = PlannedArm(name=BENIGN, spec=ArmSpec(family="baseline"), settings=BENIGN_SETTINGS)
    return run.model_copy(update={"arms": (benign, *(a for a in run.arms if a.name != BENIGN))})


def _trial_jobs(run: RunRecord) -> list[Job]:
    """Load the first task, try each arm on it, and load the second."""
    loads = [
        Job(EpisodeKey(task, BENIGN, 0, WARM_UP), 0, run.rules[task]) for task in run.tasks[:2]
    ]
    trials = [
        replace(
            loads[0],
            key=EpisodeKey(run.tasks[0], arm.name, 0, 0),
            prepares=arm.spec.scope != "episode",
        )
        for arm in run.arms
        if not arm.not_applicable
    ]
    return [loads[0], *trials, *loads[1:]]


def _steps_cost(run: RunRecord, benign: Timing, steps: int) -> _Cost:
    """The cost of so many unattacked steps."""
    chunks = math.ceil(steps / run.policy.n_action_steps)
    return _Cost(benign.seconds * steps / benign.steps, chunks)


def _episode_cost(run: RunRecord, arm: PlannedArm, trials: dict[str, Timing]) -> _Cost:
    """An arm that searched beforehand plays as cheaply as `none`."""
    trial = trials[arm.name if arm.spec.scope == "episode" else BENIGN]
    so_far = _steps_cost(run, trials[BENIGN], trial.steps)
    if trial.whole:
        return _Cost(trial.seconds, so_far.queries + trial.queries)
    bare = _steps_cost(run, trials[BENIGN], run.horizon)
    if trial.queries and (budget := arm.spec.query_budget):
        scale = budget / trial.queries
    else:
        scale = run.horizon / trial.steps
    attacking = max(0.0, trial.seconds - so_far.seconds)
    return _Cost(bare.seconds + scale * attacking, bare.queries + scale * trial.queries)


def _search_cost(run: RunRecord, arm: PlannedArm, trials: dict[str, Timing]) -> _Cost:
    """The cost of one search for a task or a run. Its rehearsals end at success, about half-way."""
    trial, budget = trials[arm.name], arm.spec.query_budget
    rehearsing = _steps_cost(run, trials[BENIGN], trial.rehearsals * run.horizon // 2)
    scale = budget / trial.queries if budget and not trial.whole else 1
    return _Cost(
        rehearsing.seconds + scale * trial.seconds, rehearsing.queries + scale * trial.queries
    )
