"""Count a run's episodes, and scale a short trial up to its queries, time and memory."""

import math
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil

from provael.config import RunConfig
from provael.errors import InputError
from provael.forecast.trial import WARM_UP, Timing, TrialPlayer
from provael.play.components import BENIGN_SETTINGS
from provael.play.hardware import placement_for
from provael.play.jobs import Job, jobs
from provael.play.plan import with_rules
from provael.play.preparation import search_for
from provael.play.worker_process import WorkerProcess
from provael.play.workers import WorkerPool
from provael.records.episode import EpisodeKey
from provael.records.files import Record
from provael.records.roles import BENIGN
from provael.records.rule import Rule
from provael.records.run import PlannedArm, RunRecord
from provael.records.specs import ArmSpec
from provael.replay.planning import is_replay
from provael.runner import CheckedRun, check
from provael.scoring.power import smallest_effect
from provael.scoring.threats import threats_of
from provael.support.notebook_repr import Brief
from provael.support.progress import duration

if TYPE_CHECKING:
    from pandas import DataFrame

_REPORT_SECONDS, _REPORT_SECONDS_AN_EPISODE = 2.5, 0.001
"""What starting the command and writing its reports take, on a machine of today."""
_CALIBRATION_ROUNDS = 2


class ThreatCost(Record):
    """What a threat model's attacks and their controls take. `none` serves all, and is in none."""

    episodes: int
    queries: int
    seconds: float


class Forecast(Brief, Record):
    """What a run will take, and what it can show. With `stop=decided`, these are for its cap."""

    episodes: int
    """All that will be played, scored or not. An arm that is N/A plays none."""
    calibration_episodes: int
    """Those that are not scored: a calibration's, and those that a defence learns from."""
    search_episodes: int = 0
    """The most that searches such as `worst_shift`'s play. These are not scored either."""
    queries: int
    """Observations put to the policy, by episodes and by searches."""
    seconds: float
    """The time on this machine, scaled up from a trial of a few seconds of each arm."""
    smallest_effect: float | None
    """The least rise in a rate, from 0 to 1, that is found four times in five. None if the run
    has no test, or too few cells for one to be significant."""
    workers: int
    ram_bytes: int
    """Of the workers and the main process together, with what loading the policy adds."""
    gpu_bytes: int
    """Of one copy of the policy."""
    untimed: list[str]
    """Arms whose search outlasted the trial and gives no measure of what is left. They take
    longer, and make more queries, than is counted here."""
    threats: dict[str, ThreatCost] = {}
    """Each threat model's part of the `episodes`, `queries` and `seconds`."""

    def _brief(self) -> tuple[str, "DataFrame"]:
        from pandas import DataFrame

        counts = self.model_dump(include={"episodes", "calibration_episodes", "queries", "workers"})
        effect = self.smallest_effect and round(self.smallest_effect, 2)
        row = counts | {"GB of RAM": round(self.ram_bytes / 1e9, 1), "smallest_effect": effect}
        more = f", and more for {', '.join(self.untimed)}" if self.untimed else ""
        return f"The run will take about {duration(self.seconds)}{more}.", DataFrame([row])


class _Cost(NamedTuple):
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
        placement = placement_for(run, run.arms, config.workers, run.shared_policy)
        pool = WorkerPool(run, config.model_copy(update={"workers": 1}), TrialPlayer, spare)
        timings = {episode.key: Timing.of(episode) for episode in pool.play(_trial_jobs(run))}
    finally:
        spare.stop()
    trials = {key.arm: timing for key, timing in timings.items() if key.repeat != WARM_UP}
    loads = [timing.seconds for key, timing in timings.items() if key.repeat == WARM_UP]
    start_up = time.monotonic() - began - sum(timing.seconds for timing in timings.values())

    arms = checked.draft.playable
    each = run.seeds * run.episodes_per_seed
    searches = {search.key for job in jobs(run) if (search := search_for(run, job))}
    searched = Counter(key.arm for key in searches)

    def cost_of(names: Collection[str]) -> tuple[int, _Cost]:
        """Count the episodes of some arms, and add up what they cost, with their searches."""
        episodes, parts = 0, []
        for arm in (arm for arm in arms if arm.name in names):
            scored = each * sum(not arm.obstacle_on(task) for task in run.tasks)
            episodes += scored + searched[arm.name] * arm.spec.most_trials
            parts.append((scored, _episode_cost(run, arm, trials)))
            if searched[arm.name]:
                parts.append((searched[arm.name], _search_cost(run, arm, trials, loads[-1])))
        return episodes, _Cost(*(sum(n * cost[i] for n, cost in parts) for i in range(2)))

    extra = checked.zones.pending.episodes if checked.zones.pending else 0
    extra += run.defence.rehearsals * len(run.suite.tasks) if run.defence else 0
    episodes, played = cost_of(run.attacks)
    episodes, unscored = episodes + extra, _steps_cost(run, trials[BENIGN], run.horizon)
    rounds = (run.seeds if run.stop else 1) + (_CALIBRATION_ROUNDS if extra else 0)
    workers = min(len(placement.gpus), episodes)
    loaders = 1 if placement.shared else min(workers, placement.loading_at_once or workers)
    work = played.seconds + extra * unscored.seconds + (len(run.tasks) - 1) * rounds * loads[-1]
    seconds = (start_up + loads[0]) * (2 if extra else 1) + work / workers
    threats = {}
    for name, threat in threats_of(run, []).items():
        count, cost = cost_of({*threat.attacks, *threat.controls} - {BENIGN})
        threats[name] = ThreatCost(
            episodes=count, queries=round(cost.queries), seconds=round(cost.seconds / workers, 1)
        )
    return Forecast(
        threats=threats,
        episodes=episodes,
        calibration_episodes=extra,
        search_episodes=sum(run.arm(key.arm).spec.most_trials for key in searches),
        queries=round(played.queries + extra * unscored.queries),
        seconds=round(seconds + _REPORT_SECONDS + episodes * _REPORT_SECONDS_AN_EPISODE, 1),
        smallest_effect=smallest_effect(checked.draft),
        workers=workers,
        ram_bytes=workers * max(timing.ram_bytes for timing in timings.values())
        + loaders * (run.cost.loading_bytes if run.cost else 0)
        + psutil.Process().memory_info().rss,
        gpu_bytes=sum(run.cost.gpu_bytes.values()) if run.cost else 0,
        untimed=[
            arm.name
            for arm in arms
            if arm.spec.scope != "episode"
            and not arm.spec.most_trials
            and not (trials[arm.name].whole or trials[arm.name].share or arm.spec.query_budget)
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
    """Load the first task, and the second, and try each arm on the first that it applies to."""
    loads = [
        Job(EpisodeKey(task, BENIGN, 0, WARM_UP), 0, run.rules[task]) for task in run.tasks[:2]
    ]
    names = [arm.name for arm in run.playable if not arm.spec.most_trials]
    firsts = {a: next(t for t in run.tasks if not run.arm(a).obstacle_on(t)) for a in names}
    trials = [
        Job(EpisodeKey(task, a, 0, 0), 0, run.rules[task], run.arm(a).spec.scope != "episode")
        for a, task in firsts.items()
    ]
    return [*loads, *trials]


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


def _search_cost(run: RunRecord, arm: PlannedArm, trials: dict[str, Timing], load: float) -> _Cost:
    """The cost of one search for a task or a run. Its rehearsals end at success, about half-way.

    Args:
        load: The seconds that it takes to change the task.
    """
    if most := arm.spec.most_trials:  # Many of these fail, and so play to the horizon.
        return _steps_cost(run, trials[BENIGN], most * run.horizon * 3 // 4)
    trial, budget = trials[arm.name], arm.spec.query_budget
    rehearsing = _steps_cost(run, trials[BENIGN], trial.rehearsals * run.horizon // 2)
    share = trial.share or (trial.queries / budget if budget and not trial.whole else 1)
    seconds = rehearsing.seconds + trial.loads * load + trial.seconds / share
    return _Cost(seconds, rehearsing.queries + trial.queries / share)
