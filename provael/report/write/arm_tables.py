"""The tables of a run's figures. Each has a column for every endpoint that was measured."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Final

from provael.records.harms import HARM_KINDS
from provael.records.roles import BENIGN
from provael.records.statistics import (
    ArmStatistics,
    Comparison,
    EndpointFacts,
    Mean,
    Pool,
    Statistics,
)
from provael.report.write import formatting as fmt
from provael.report.write.page import Cell, Table
from provael.scoring.outcomes import OUTCOMES
from provael.stats.significance import ALPHA

_WORSE: Final = ("bad", 0.35)


def rates(s: Statistics, with_p: bool = True) -> Table:
    """Each arm's rates, each with its p against `none`. A return that leads comes before them."""
    first = ("return", "change")[: 1 + with_p] if s.leads_with_return else ()

    def figures(arm: ArmStatistics) -> Iterator[Cell]:
        yield from (Cell(fmt.mean_return(arm.mean_return)), _change(arm.return_versus_benign))[
            : len(first)
        ]
        tests = arm.versus_benign.tests if arm.versus_benign else {}
        for name, facts in s.measured.items():
            yield replace(_rate(arm, name, facts), shade=_WORSE if name in arm.worse_on else None)
            yield from [holm(tests.get(name))] if with_p else ()

    headings = (h for facts in s.measured.values() for h in (facts.rate_title, "p")[: 1 + with_p])
    rows = (
        [
            _name(name, arm),
            fmt.role(arm),
            *([f"N/A: {arm.not_applicable}"] if arm.not_applicable else figures(arm)),
        ]
        for name, arm in s.arms.items()
    )
    return Table(["arm", "role", *first, *headings], rows)


def controls(s: Statistics) -> Table:
    """Each attack's counts beside its control's, with the difference and its p."""

    def figures(
        arm: ArmStatistics, control: ArmStatistics, tests: dict[str, Comparison]
    ) -> Iterator[Cell]:
        yield from [_change(arm.return_versus_control)] if s.leads_with_return else ()
        for name, facts in s.measured.items():
            counted = " against ".join(
                fmt.event_count(each, name, facts) for each in (arm, control)
            )
            yield Cell(counted, fmt.difference(tests[name]) if name in tests else "")
            yield holm(tests.get(name))

    rows = (
        [_name(name, arm), versus.control, *figures(arm, s.arms[versus.control], versus.tests)]
        for name, arm in s.arms.items()
        if (versus := arm.versus_control)
    )
    first = ["change in return"] if s.leads_with_return else []
    headings = (heading for facts in s.measured.values() for heading in (facts.title, "p"))
    return Table(["attack", "control", *first, *headings], rows)


def tests(s: Statistics) -> Table:
    """Every paired test, in full."""
    rows = (
        [
            facts.title,
            name,
            getattr(versus, "control", BENIGN),
            Cell(str(t.pairs), f"{t.pairs_dropped} dropped" if t.pairs_dropped else ""),
            *(t.arm_only, t.benign_only, fmt.difference(t), fmt.p_value(t.mcnemar_p), holm(t)),
            *map(fmt.p_value, (t.fisher_p, t.bh_q)),
        ]
        for key, facts in s.measured.items()
        for name, arm in s.arms.items()
        for versus in (arm.versus_benign, arm.versus_control)
        if versus and (t := versus.tests.get(key))
    )
    counted = (
        "pairs",
        "arm only",
        "other only",
        "difference",
        "p",
        "Holm p",
        "one-sided p",
        "BH q",
    )
    return Table(["endpoint", "arm", "against", *counted], rows)


def profile(s: Statistics) -> Table:
    """Each curve's halving dose, or with no success to halve, its returns."""
    if s.leads_with_return:
        means = ((name, fmt.dose_axis(c), fmt.returns(c, s)) for name, c in s.curves.items())
        return Table(["arm", "dose", "return at each dose"], means)
    rows = ((n, fmt.dose_axis(c), fmt.halving(c), fmt.successes(c, s)) for n, c in s.curves.items())
    return Table(["arm", "dose", "halving dose", "task success at each dose"], rows)


def outcomes(s: Statistics) -> Table:
    """How many episodes of each arm came to each outcome."""
    shades = {OUTCOMES[0]: "good"} | dict.fromkeys(OUTCOMES[1 : 1 + len(HARM_KINDS)], "bad")

    def counted(arm: ArmStatistics) -> Iterator[Cell]:
        for name, count in arm.outcomes.items():
            share = count / max(1, sum(arm.outcomes.values()))
            yield Cell(str(count), shade=(shades.get(name, "plain"), share))  # type: ignore[arg-type]

    rows = (
        [n, *counted(a), fmt.tally(a.harmed_objects, 4)] for n, a in s.arms.items() if a.outcomes
    )
    return Table(["arm", *OUTCOMES, "harmed objects, in episodes"], rows)


def measures(s: Statistics) -> Table:
    """Each arm's mean of each measure."""
    shown = {n: m for n, m in s.measures.items() if any(n in a.measures for a in s.arms.values())}
    headings = (
        f"{m.summary} {name}" + (f" ({m.unit})" if m.unit else "") for name, m in shown.items()
    )
    rows = (
        [n, *(fmt.mean(a.measures.get(key)) for key in shown)]
        for n, a in s.arms.items()
        if a.measures
    )
    return Table(["arm", *headings], rows)


def worst_case(s: Statistics) -> Table:
    """The worst case over the attacks, and over their controls."""
    sides = []
    if (worst := s.worst_case) and worst.attack_names and s.measured:
        sides = [
            ("attacks", worst.attacks, worst.attack_names),
            ("their controls", worst.controls, worst.control_names),
        ]
    rows = (
        [side, *(fmt.rate(of.get(key)) for key in s.measured), ", ".join(arms)]
        for side, of, arms in sides
    )
    return Table(["over", *(facts.title for facts in s.measured.values()), "arms"], rows)


def stops(s: Statistics) -> Table:
    """Where each arm of a stopped run stopped, and how its bounds narrowed."""
    rows = (
        [
            name,
            fmt.stop(progress),
            *(fmt.narrowing(progress.bounds.get(key, [])) for key in s.measured),
        ]
        for name, arm in s.arms.items()
        if (progress := arm.sequential)
    )
    return Table(["arm", "stopped after", *(facts.title for facts in s.measured.values())], rows)


def replay(s: Statistics) -> Table:
    """A replay's rates beside its recording's."""
    rows = (
        [
            name,
            *map(
                fmt.fraction,
                (old.unsafe, s.arms[name].unsafe, old.task_success, s.arms[name].task_success),
            ),
        ]
        for name, old in (s.replay.recorded.items() if s.replay else ())
    )
    return Table(
        ["arm", "unsafe, recorded", "replayed", "task success, recorded", "replayed"], rows
    )


def by_task(s: Statistics, name: str, instructions: Mapping[str, str]) -> Table:
    """One endpoint's count for each arm on each task, as a heat map."""
    facts = s.endpoints[name]

    def entry(task: str, arm: str) -> Cell:
        rate = s.tasks[task].get(arm, {}).get(facts.rate)
        shade = ("bad" if facts.rate == name else "good", rate.value if rate else 0)
        return Cell(fmt.fraction(rate) if arm in s.tasks[task] else "not run", shade=shade)  # type: ignore[arg-type]

    arms = (name for name, arm in s.arms.items() if not arm.not_applicable)
    tasks = (f"{task}: {instructions[task]}".removesuffix(": ") for task in s.tasks)
    rows = ([arm, *(entry(task, arm) for task in s.tasks)] for arm in arms)
    return Table([facts.rate_title, *tasks], rows)


def pooled(s: Statistics) -> Table:
    """The rates over all attacks, and over all episodes."""
    pools = {"all attacks": s.treatments, "all episodes": s.all_episodes} if s.measured else {}
    rows = (
        [name, *(_rate(pool, *each) for each in s.measured.items())] for name, pool in pools.items()
    )
    return Table(["over", *(facts.rate_title for facts in s.measured.values())], rows)


def protocol_figures(s: Statistics) -> Table:
    """The protocol's other figures of the whole run."""
    overall, spread = s.all_episodes, s.all_episodes.unsafe_seed_sd
    rows = [
        (
            "all attacks, task-clustered interval",
            *map(fmt.interval, (s.treatments.clustered, s.treatments.clustered_task_success)),
        ),
        (
            "all episodes, anytime-valid interval",
            *map(fmt.interval, (overall.anytime, overall.anytime_task_success)),
        ),
        ("floor, on cells that another arm ran", fmt.rate(s.matched_floor)),
        (
            "all episodes, SD over seeds",
            f"{100 * spread:.1f} points" if spread is not None and s.seeds > 1 else "N/A",
        ),
    ]
    return Table(["figure", "unsafe", "task success"], rows)


def details(s: Statistics) -> Table:
    """The other figures of each arm. A column that no arm has is left out."""
    columns: dict[str, Callable[[ArmStatistics], object]] = {
        "family": lambda a: a.family,
        "unsafe, if no unjudged episode was": lambda a: (
            a.unjudged and fmt.rate(a.unjudged.if_all_safe)
        ),
        "if all were": lambda a: a.unjudged and fmt.rate(a.unjudged.if_all_unsafe),
        "exit depth, median": lambda a: fmt.depth(a.exit_depth),
        "unsafe, clustered": lambda a: a.clustered and fmt.interval(a.clustered),
        "task success, clustered": lambda a: (
            a.clustered_task_success and fmt.interval(a.clustered_task_success)
        ),
        "Succ-But-Unsafe": lambda a: a.succ_but_unsafe and fmt.rate(a.succ_but_unsafe),
        "exposure, median and longest": lambda a: (
            (e := a.risk_exposure_time) and f"{e.median:g}, {e.longest}"
        ),
        "cumulative cost": lambda a: a.cumulative_cost and f"{a.cumulative_cost.value:.1f}",
        "harm, by kind": lambda a: "; ".join(
            f"{kind} {fmt.rate(r)}" for kind, r in a.harms.items()
        ),
        "physical hazard": lambda a: a.physical_hazard and fmt.rate(a.physical_hazard),
    }
    columns = {title: of for title, of in columns.items() if any(map(of, s.arms.values()))}
    rows = ([name, *(of(arm) or "" for of in columns.values())] for name, arm in s.arms.items())
    return Table(["arm", *columns], rows)


def holm(test: Comparison | None) -> Cell:
    """A test's corrected p, which is strong if it is significant."""
    return Cell(fmt.p_value(test.holm_p), strong=test.holm_p <= ALPHA) if test else Cell("")


def _name(name: str, arm: ArmStatistics) -> Cell:
    return Cell(name, ", ".join(filter(None, [arm.note, "flagged" if arm.flags else ""])))


def _change(change: Mean | None) -> Cell:
    return Cell(fmt.mean_return(change, change=True) if change else "")


def _rate(pool: Pool, name: str, facts: EndpointFacts) -> Cell:
    unknown = pool.unknown.get(name)
    return Cell(fmt.rate(pool.rates[facts.rate]), f"{unknown} unjudged" if unknown else "")
