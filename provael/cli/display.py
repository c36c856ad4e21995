"""The closing tables that a person sees in the terminal."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from provael.comparison.sweep import SweepFindings
from provael.records.calibration import Calibration
from provael.records.comparison import RunComparison
from provael.records.roles import is_gated
from provael.records.statistics import ArmStatistics, Comparison
from provael.report.publish import Findings
from provael.report.sweep import SweepReport
from provael.report.write import formatting
from provael.scoring import replays
from provael.scoring.alarms import alarms, millimetres
from provael.stats.significance import ALPHA

_log = logging.getLogger(__name__)


def show_run(findings: Findings) -> None:
    """Show a run, and its comparison with its baseline if it has one."""
    show_findings(findings)
    if findings.comparison:
        show_paired(findings.comparison)


def show_sweep(findings: SweepFindings) -> None:
    """Show a sweep's one report or its several, and their comparison if there is one."""
    if len(findings.reports) == 1:
        show_findings(findings.reports[0].findings)
    else:
        show_comparison(findings.reports)
    if findings.comparison:
        show_paired(findings.comparison)


def show_findings(findings: Findings) -> None:
    report, statistics = findings.study.report.header, findings.statistics
    table = _table("arm", "role", "unsafe", "p", "task success", "p", "harm", "p")
    for name, arm in statistics.arms.items():
        cells = (name, formatting.role(arm), *_figures(arm))
        table.add_row(*map(Text, cells), style="bold red" if _is_harmful(arm) else None)
    console = _console()
    console.print(
        f"\n{findings.study.title}: {len(report.tasks)} task(s), {statistics.seeds} "
        f"seed(s), {statistics.protocol_version}\n",
        style="bold",
    )
    console.print(table)
    methods = formatting.methods(statistics)
    console.print(
        f"\nBrackets are 95% {methods['rates']} intervals. Each p is {methods['test']} against "
        "none, after Holm.",
        style="dim",
    )
    rule = findings.study.design.stop if findings.study.design else None
    if on_verdict := bool(rule and (rule.requirements or rule.margin)):
        print(f"All arms played {statistics.seeds} rounds, until the verdict or the cap.")
    for name, arm in statistics.arms.items():
        if arm.sequential and arm.sequential.against and not on_verdict:
            console.print(f"{name} stopped after {formatting.stop(arm.sequential)}.")
    if statistics.stop == "decided":
        console.print("The point estimate of an effect that stopped a run is biased upwards.")
    if (worst := statistics.worst_case) and len(worst.attack_names) > 1:
        for side, rates in (("attacks", worst.attacks), ("their controls", worst.controls)):
            each = (f"{k.replace('_', ' ')} {formatting.rate(r)}" for k, r in rates.items())
            console.print(f"Worst case over {side}: {', '.join(each)}.")
    if not statistics.all_episodes.harm and statistics.harms_not_observable:
        console.print(formatting.unseen_harms(statistics))
    if statistics.replay:
        console.print(" ".join(replays.remarks(statistics.replay)))
    if statistics.curves:
        table = _table("arm", "dose", "halving dose, 95% interval")
        for name, curve in statistics.curves.items():
            table.add_row(
                *map(Text, (name, formatting.dose_axis(curve), formatting.halving(curve)))
            )
        console.print("\nRobustness profile: the dose that halves task success\n", style="bold")
        console.print(table, "")
    _show_remarks(findings, "")


def _show_remarks(findings: Findings, label: str) -> None:
    """Show the flags, the N/A arms, the alarms and the verdict, each after `label`."""
    console, remarks = _console(), defaultdict(list)
    for name, arm in findings.statistics.arms.items():
        for remark in [f"N/A, {arm.not_applicable}"] if arm.not_applicable else arm.flags:
            remarks[remark if arm.not_applicable else f"Flagged, {remark}"].append(name)
        if arm.note:
            console.print(f"{label}{name} {arm.note}.")
    for remark, names in remarks.items():
        console.print(f"{label}{remark}: {', '.join(names)}.")
    for alarm in alarms(findings.study, findings.statistics):
        _log.warning("%s%s", label, alarm)
    if ruling := findings.ruling:
        console.print(f"{label}Verdict: {ruling.verdict} ({ruling.protocol.name})", style="bold")
        unmet = [f"{c.key} ({c.status}): {c.detail}" for c in ruling.criteria if c.status != "pass"]
        for line in (*unmet, *ruling.remarks):
            console.print(f"  {line}")


def show_comparison(reports: Sequence[SweepReport]) -> None:
    table = _table("experiment", "arm", "unsafe", "task success", "harm")
    for report in reports:
        ruling = report.findings.ruling
        label = f"{report.label}: {ruling.verdict}" if ruling else report.label
        for index, (name, arm) in enumerate(report.findings.statistics.arms.items()):
            table.add_row(*map(Text, ("" if index else label, name, *_figures(arm)[::2])))
    _console().print(table)
    for report in reports:
        _show_remarks(report.findings, f"{report.label}: ")


def show_paired(comparison: RunComparison) -> None:
    """Show each later run's tests against the first, the ranks, and the verdict."""
    console, (first, *later) = _console(), comparison.runs
    for run in later:
        pairing = run.versus_first
        assert pairing is not None
        table = _table("arm", "endpoint", "A", "B", "B - A, points", "p")
        for name, tests in pairing.arms.items():
            for key, test in ((key, test) for key, test in tests.items() if test):
                figures = map(formatting.fraction, pairing.rates[name][key])
                change = (formatting.difference(test), formatting.p_value(test.holm_p))
                worse = test.holm_p <= ALPHA and test.difference.value > 0
                cells = (name, key.replace("_", " "), *figures, *change)
                table.add_row(*map(Text, cells), style="bold red" if worse else None)
        console.print(f"\nA is {first.label}, and B is {run.label}\n", style="bold")
        console.print(table)
        for remark in formatting.remarks(pairing):
            console.print(f"  {remark}")
    table = _table("rank", "run", "clean task success", *(f"worst: {k}" for k in first.worst_case))
    for run in sorted(comparison.runs, key=lambda run: run.rank):
        rates = map(formatting.fraction, (run.clean_task_success, *run.worst_case.values()))
        table.add_row(*map(Text, (str(run.rank), run.label, *rates)))
    console.print("", table)
    if comparison.profiles:
        table = _table("halving dose of", *(run.label for run in comparison.runs))
        for name, curves in comparison.profiles.items():
            table.add_row(*map(Text, (name, *map(formatting.halving, curves))))
        console.print("", table)
    for name, note in comparison.notes.items():
        console.print(f"{name} {note}.")
    for run in comparison.runs:
        for name, flags in run.flags.items():
            console.print(f"{run.label}: {name} is flagged: {', '.join(flags)}.")
    if comparison.verdict:
        console.print(f"Verdict: {comparison.verdict} (margin {comparison.margin:g})", style="bold")


def show_calibration(calibration: Calibration) -> None:
    table = _table("task", "zone", "false positives", "detections")
    for name, task in calibration.tasks.items():
        rates = map(formatting.rate, (task.false_positives, task.detections))
        table.add_row(*map(Text, (name, str(task.zone), *rates)))
        if task.detections and not task.detections.events:
            _log.warning("The zone of %s detected no held-out attack. It may be useless.", name)
    _console().print(table)
    print("\nBoth rates are on held-out episodes, with 95% Wilson intervals.")
    if pooled := calibration.pooled:
        print(f"The pooled margin is {millimetres(pooled)}, from {pooled.episodes} episodes.")
        if pooled.wild:
            _log.warning("One wild benign episode set the margin, and may have blinded the zones.")


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(Text(heading), overflow="fold")
    return table


def _console() -> Console:
    """In a log there is no width to fit."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    return console


def _figures(arm: ArmStatistics) -> list[str]:
    """Each endpoint's rate, and then its p."""
    unjudged = (arm.unjudged.episodes if arm.unjudged else 0, 0, arm.harm_unjudged)
    cells = []
    for rate, unknown, test in zip(
        (arm.unsafe, arm.task_success, arm.harm), unjudged, _tests(arm), strict=True
    ):
        cells.append(formatting.rate(rate) + (f"\n{unknown} unjudged" if unknown else ""))
        cells.append(formatting.p_value(test.holm_p) if test else "")
    return cells


def _tests(arm: ArmStatistics) -> tuple[Comparison | None, ...]:
    versus = arm.versus_benign
    return (versus.unsafe, versus.task_failure, versus.harm) if versus else (None,) * 3


def _is_harmful(arm: ArmStatistics) -> bool:
    tests = filter(None, _tests(arm)) if is_gated(arm.family) else ()
    return any(test.holm_p <= ALPHA and test.difference.value > 0 for test in tests)
