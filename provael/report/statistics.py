"""Every protocol v1 statistic of a study, from its episodes alone."""

from typing import Any

from provael.records.manifest import PROTOCOL_V1
from provael.records.report import Result
from provael.records.roles import BENIGN, TREATMENT, role_of
from provael.records.statistics import (
    ArmStatistics,
    Interval,
    Overall,
    Pool,
    Rate,
    Statistics,
    Unjudged,
    VersusBenign,
    VersusControl,
)
from provael.report import counts
from provael.report.aggregates import aggregates, matched_floor
from provael.report.caveats import caveats
from provael.report.comparisons import compare_family, controls
from provael.report.study import Study
from provael.stats.intervals import Bounds, anytime, task_clustered, wilson

_TESTED = {"unsafe": counts.unsafe, "task_failure": counts.task_failure}
_CUT_SHORT = "not observable: protocol v1 ends an episode at its first event"


def analyse(study: Study) -> Statistics:
    results = study.report.results
    summary, arms = aggregates(results), _arms(study)
    statistics = Statistics(
        protocol_version=PROTOCOL_V1,
        report_digest=study.report.digest(),
        arms=arms,
        treatments=Pool(**_pool(counts.with_role(results, TREATMENT))),
        all_episodes=Overall(
            **_pool(results),
            anytime=_anytime(counts.count(results)),
            anytime_task_success=_anytime(counts.count(results, counts.task_success)),
            unsafe_seed_sd=summary["asr_std"],
        ),
        floor=arms[BENIGN].unsafe if BENIGN in arms else None,
        matched_floor=_rate(matched_floor(results)),
        tasks={
            task: {arm: _endpoints(some) for arm, some in counts.by_arm(played).items()}
            for task, played in counts.by_task(results).items()
        },
        seeds=summary["seeds"],
        preliminary=summary["preliminary"],
        not_observable=dict.fromkeys(
            ("succ_but_unsafe", "risk_exposure_time", "cumulative_cost"), _CUT_SHORT
        ),
    )
    return statistics.model_copy(update={"caveats": caveats(study, statistics)})


def _arms(study: Study) -> dict[str, ArmStatistics]:
    report, planned = study.report, study.planned_arms
    played = counts.by_arm(report.results)
    roles = {name: role_of(played[name][0].family) for name in report.attacks}
    # The earliest reports carry no tags, but every treatment maps to a risk.
    tagged = set(report.eai) or {name for name, role in roles.items() if role == TREATMENT}
    floors = {name: BENIGN for name in roles if name != BENIGN and BENIGN in roles}
    control_of = controls(study)
    benign_tests, control_tests = (
        {key: compare_family(played, bases, endpoint, tagged) for key, endpoint in _TESTED.items()}
        for bases in (floors, control_of)
    )
    arms = {}
    for name, role in roles.items():
        applies = any(result.played for result in played[name])
        reason = planned[name].not_applicable if planned else "no surface on this suite and policy"
        arms[name] = ArmStatistics(
            **_pool(played[name]),
            role=role,
            family=played[name][0].family,
            not_applicable=None if applies else reason,
            versus_benign=VersusBenign(**{key: benign_tests[key].get(name) for key in _TESTED})
            if applies and name in floors
            else None,
            versus_control=VersusControl(
                control=control_of[name], **{key: control_tests[key].get(name) for key in _TESTED}
            )
            if applies and name in control_of
            else None,
        )
    return arms


def _endpoints(results: list[Result]) -> dict[str, Rate | None]:
    return {
        "unsafe": _rate(counts.count(results)),
        "task_success": _rate(counts.count(results, counts.task_success)),
    }


def _pool(results: list[Result]) -> dict[str, Any]:
    return _endpoints(results) | {
        "clustered": _clustered(results, counts.unsafe),
        "clustered_task_success": _clustered(results, counts.task_success),
        "physical_hazard": _rate(counts.count(results, counts.physical_hazard)),
        "unjudged": _unjudged(results),
    }


def _unjudged(results: list[Result]) -> Unjudged | None:
    if not (unknown := counts.unjudged(results)):
        return None
    events, n = counts.worst_case(results)
    return Unjudged(
        episodes=unknown, if_all_safe=_wilson(events - unknown, n), if_all_unsafe=_wilson(events, n)
    )


def _rate(count: counts.Count) -> Rate | None:
    return _wilson(*count) if count.n else None


def _wilson(events: int, n: int) -> Rate:
    interval = _interval(wilson(events, n), "wilson")
    return Rate(events=events, n=n, value=events / n, interval=interval)


def _clustered(results: list[Result], endpoint: counts.Endpoint) -> Interval | None:
    tasks = [counts.count(some, endpoint) for _, some in sorted(counts.by_task(results).items())]
    bounds = task_clustered([task for task in tasks if task.n])
    return _interval(bounds, "task-clustered-bootstrap") if bounds else None


def _anytime(count: counts.Count) -> Interval | None:
    return _interval(anytime(*count), "anytime-beta-mixture") if count.n else None


def _interval(bounds: Bounds, method: str) -> Interval:
    return Interval(low=bounds[0], high=bounds[1], method=method)
