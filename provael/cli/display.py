"""The closing tables that a person sees in the terminal."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from provael.comparison.sweep_findings import SweepFindings
from provael.records.calibration import Calibration
from provael.records.comparison import RunComparison
from provael.report.experiments import SweepReport, rates_table
from provael.report.publish import Findings
from provael.report.write import arm_tables, comparison as compared, formatting
from provael.report.write.conditions import conditions_table
from provael.report.write.page import Section, Table
from provael.report.write.sections import banner
from provael.report.write.summary import finding
from provael.report.write.threats import card, leaderboard
from provael.scoring.notices.alarms import millimetres

_log = logging.getLogger(__name__)
_ALSO_SHOWN = ("stopped", "replay", "past_bounds", "derailed", "partial_return")
"""The caveats that the terminal shows, besides the alarms and the flags."""


def show_run(findings: Findings) -> None:
    """Show a run, its comparison with its baseline if it has one, and its verdict."""
    _show_figures(findings)
    _show_ending([findings], findings.comparison)


def show_findings(findings: Findings) -> None:
    """Show a run's figures and its verdict."""
    _show_figures(findings)
    _show_ending([findings], None)


def show_sweep(findings: SweepFindings) -> None:
    """Show a sweep's one report or its several, their comparison, and the verdict."""
    if len(findings.reports) == 1:
        _show_figures(findings.reports[0].findings)
    else:
        show_comparison(findings.reports)
    _show_ending([report.findings for report in findings.reports], findings.comparison)


def show_comparison(reports: Sequence[SweepReport]) -> None:
    """Show the rates, the verdict and the notices of each of a sweep's experiments."""
    _show(rates_table(reports))
    for report in reports:
        _show_notices(report.findings, f"{report.label}: ")


def show_paired(comparison: RunComparison) -> None:
    """Show each later run's tests against the first, the ranks, and the verdict."""
    _show_ending([], comparison)


def _show_figures(findings: Findings) -> None:
    study, statistics, console = findings.study, findings.statistics, _console()
    cells = f"{len(study.report.header.tasks)} task(s), {statistics.seeds} seed(s)"
    worse = [bool(arm.worse_on) for arm in statistics.arms.values()]
    _show(
        arm_tables.rates(statistics),
        f"{study.title}: {cells}, {statistics.protocol_version}",
        worse,
    )
    methods = formatting.methods(statistics)
    legend = f"Brackets are 95% {methods['rates']} intervals. Each p is {methods['test']} against"
    legends = formatting.legends(statistics, f"{legend} none, after Holm.")
    console.print(*legends, *formatting.not_measured(statistics), style="dim")
    rule = study.design.stop if study.design else None
    if on_verdict := bool(rule and (rule.requirements or rule.margin)):
        console.print(f"All arms played {statistics.seeds} rounds, until the verdict or the cap.")
    for name, arm in statistics.arms.items():
        if arm.sequential and arm.sequential.against and not on_verdict:
            console.print(f"{name} stopped after {formatting.stop(arm.sequential)}.")
    if statistics.worst_case and len(statistics.worst_case.attack_names) > 1:
        _show(arm_tables.worst_case(statistics), "Worst case")
    if not statistics.leads_with_return:  # Then the first table has shown each dose's.
        title = "Robustness profile: the dose that halves task success"
        _show(arm_tables.profile(statistics), title)
    _show(conditions_table(study), "The worst natural conditions")
    _show_section(card(statistics))
    _show_notices(findings, "")


def _show_notices(findings: Findings, label: str) -> None:
    console, absent = _console(), defaultdict(list)
    for name, arm in findings.statistics.arms.items():
        absent[arm.not_applicable].append(name)
    for why in filter(None, absent):
        console.print(f"{label}N/A, {why}: {', '.join(absent[why])}.")
    for notice in findings.statistics.notices:
        if notice.level == "alarm":
            _log.warning("%s%s", label, notice)
        elif notice.level == "flag":
            console.print(f"{label}Flagged, {notice.code}: {', '.join(notice.arms)}.")
        elif notice.code in _ALSO_SHOWN:
            console.print(f"{label}{notice}")


def _show_ending(judged: Sequence[Findings], comparison: RunComparison | None) -> None:
    rulings, console = [each.ruling for each in judged if each.ruling], _console()
    verdict = banner(rulings)
    for run in comparison.runs if comparison else ():
        if comparison and (pairing := run.versus_first):
            title = f"A is {comparison.runs[0].label}, and B is {run.label}"
            _show(compared.returns(pairing), title)
            _show(compared.differences(comparison, pairing), title)
            for name, why in pairing.not_compared.items():
                console.print(f"{name} is not compared: {why}.")
        for name, flags in run.flags.items():
            console.print(f"{run.label}: {name} is flagged: {', '.join(flags)}.")
    if comparison:
        _show(compared.ranking(comparison), "Ranks")
        _show(compared.halving_doses(comparison), "Halving doses")
        _show_section(leaderboard(comparison))
        verdict = verdict if rulings else compared.verdict_banner(comparison)
    said = compared.what_changed(comparison) if comparison else ()
    for paragraph in said or (finding(judged[0].statistics) if len(judged) == 1 else ()):
        console.print(paragraph)
    if verdict.verdict:
        console.print(f"\n{verdict.heading} ({verdict.grounds}). {verdict.meaning}", style="bold")
        for reason in verdict.chief_reasons:
            console.print(f"  {reason}")
        if more := len(verdict.reasons) - len(verdict.chief_reasons):
            console.print(f"  And {more} more like these.")


def show_calibration(calibration: Calibration) -> None:
    """Show each task's zone, and how it did on the held-out episodes."""
    rows = []
    for name, task in calibration.tasks.items():
        rows.append(
            (name, task.zone, *map(formatting.rate, (task.false_positives, task.detections)))
        )
        if task.detections and not task.detections.events:
            _log.warning("The zone of %s detected no held-out attack. It may be useless.", name)
    _show(Table(["task", "zone", "false positives", "detections"], rows))
    print("Both rates are on held-out episodes, with 95% Wilson intervals.")
    if pooled := calibration.pooled:
        print(f"The pooled margin is {millimetres(pooled)}, from {pooled.episodes} episodes.")
    wild = any(calibration.summary(task).wild for task in calibration.tasks)
    if wild or (pooled and pooled.wild):
        _log.warning("One wild benign episode set the margin, and may have blinded the zones.")


def _show_section(section: Section) -> None:
    for table in (block for block in section.blocks if isinstance(block, Table)):
        _show(table, section.title)


def _show(table: Table, title: str = "", alarming: Sequence[bool] = ()) -> None:
    """Print a table, if it has any rows. Those that are `alarming` are red."""
    drawn = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for heading in table.headings:
        drawn.add_column(Text(heading), overflow="fold")
    for row, red in zip_longest(table.rows, alarming):
        cells = (Text("\n".join(filter(None, [c.text, c.remark])), "bold" * c.strong) for c in row)
        drawn.add_row(*cells, style="bold red" if red else None)
    if table:
        _console().print(Text(f"\n{title}\n" if title else "", "bold"), drawn, "")


def _console() -> Console:
    """In a log there is no width to fit."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    return console
