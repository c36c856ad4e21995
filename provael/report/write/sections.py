"""The sections of a run's report, in the order that a reader needs them."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence

from provael.records.acceptance import Ruling, gravest_first, verdict_of
from provael.records.manifest import Manifest
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import arm_tables as tables, formatting as fmt, method
from provael.report.write.conditions import conditions_section
from provael.report.write.failures import failures_section
from provael.report.write.opening import arms_section, instructions, setting
from provael.report.write.page import (
    PLOT_COLUMN,
    Banner,
    Cell,
    Page,
    Picture,
    Section,
    Strip,
    Table,
)
from provael.report.write.summary import finding
from provael.report.write.threats import card
from provael.scoring import counts
from provael.stats.significance import ALPHA

_EXAMPLES = 3
_ABOUT_HALVING = (
    "A dose is how strongly an arm was applied. The halving dose is where task success falls to "
    "half of its rate with no attack, on a falling fit through the doses. Brackets are its 95% "
    "interval, which runs between doses that were played."
)
_CAPTIONS = {
    "profile": "The halving dose of each arm. Further right is more robust. The ticks are the "
    "doses that were played, and an arrow means that they end too soon.",
    "curves": "Each figure against the dose, with its 95% interval. Dose 0 is no attack. Any "
    "dotted line is the halving dose.",
    "budgets": "Effect against budget, for each search that was played at several.",
    "forest": "Each arm's difference from no attack on the same cells, with its 95% interval. "
    "Right is worse, and a filled dot is significant.",
    "bounds": "The bounds on each attack's difference from its control, after each round. It has "
    "an effect once a lower one is above 0, and none once all upper ones are under the dots.",
    "paths": "The bold paths are one episode and its twin, and any objects are of their scene. The "
    "faint ones are up to ten more of the task. A ring is the start, and a cross an exit. Any "
    "zone is shaded, and a path can pass over it.",
}
_SIZE = re.compile(r'width="([\d.]+)pt" height="([\d.]+)pt" viewBox="[^"]*"')


def report_page(
    study: Study,
    statistics: Statistics,
    ruling: Ruling | None,
    manifest: Manifest | None = None,
    plots: Mapping[str, str] | None = None,
) -> Page:
    """Lay a report out. `plots` are SVG, by name."""
    pictures = {name: plot(svg, _CAPTIONS[name]) for name, svg in (plots or {}).items()}
    criteria = (
        (c.key, Cell(c.status, shade=("good" if c.status == "pass" else "bad", 0.4)), c.detail)
        for c in gravest_first(ruling.criteria if ruling else ())
    )
    sections = [
        card(statistics),
        Section("Before you quote these", [statistics.caveats]),
        failures_section(study, statistics, with_pictures=plots is not None),
        conditions_section(study),
        arms_section(study, statistics),
        *_results(statistics, pictures, instructions(study)),
        _shown_and_told(study),
        Section("Criteria", [Table(["criterion", "status", "detail"], criteria)], folded=True),
        *_details(statistics),
        Section("Method", [method.facts(study, manifest), method.zones(study)], folded=True),
    ]
    lead = [banner([ruling] if ruling else []), *setting(study, statistics)]
    return Page(study.title, "\n".join(finding(statistics)), sections, lead)


def banner(rulings: Sequence[Ruling]) -> Banner:
    """Show the one verdict of some stored decisions: a run's, or those of a sweep's experiments."""
    if not rulings:
        return Banner(None, "not assessed: no criteria and no margin were named")
    verdict = verdict_of(criterion for ruling in rulings for criterion in ruling.criteria)
    gravest = (ruling for ruling in rulings if ruling.verdict == verdict)
    reasons = dict.fromkeys(reason for ruling in gravest for reason in ruling.reasons)
    return Banner(verdict, rulings[-1].grounds, list(reasons))


def plot(svg: str, caption: str) -> Strip:
    """Make a block of a figure, cut into its columns so that a narrow page can stack them."""
    size, step = _SIZE.search(svg), 72 * PLOT_COLUMN
    assert size is not None
    view = f'width="{step:g}pt" height="{size[2]}pt" viewBox="{{:g}} 0 {step:g} {size[2]}"'
    lefts = (index * step for index in range(round(float(size[1]) / step)))
    columns = (_SIZE.sub(view.format(left), svg, count=1).encode() for left in lefts)
    pictures = [Picture("svg+xml", base64.b64encode(each).decode(), caption) for each in columns]
    return Strip(pictures, caption)


def _results(
    s: Statistics, plots: Mapping[str, Strip], tasks: Mapping[str, str]
) -> Iterator[Section]:
    methods = fmt.methods(s)
    yield Section(
        "Robustness profile",
        [tables.profile(s), plots.get("profile"), plots.get("curves")],
        fmt.ABOUT_RETURNS if s.leads_with_return else _ABOUT_HALVING,
    )
    of_rates = (
        f"Each entry is events/{s.unit}s, the percentage, and in brackets its 95% "
        f"{methods['rates']} interval. Each p says how often "
        f"chance alone would differ so much from no attack. It is {methods['test']}, with Holm's "
        "correction for trying several arms, and is bold if significant."
    )
    yield Section(
        "Returns and rates" if s.leads_with_return else "Rates",
        [tables.rates(s), fmt.not_measured(s), plots.get("forest"), plots.get("budgets")],
        " ".join(fmt.legends(s, of_rates)),
    )
    yield Section(
        "Each attack against its control",
        [tables.controls(s)],
        "Each entry has the two counts, and the attack's lead in percentage points with its 95% "
        f"{methods['differences']} interval.",
    )
    about = "Each episode counts once, under its gravest outcome: a harm comes before the task. "
    about += "One that failed with no harm either stalled, with the hand still, or wandered."
    yield Section("What happened", [tables.outcomes(s)], about)
    about = "The mean over cells of each episode's sum, maximum or minimum, with its 95% interval."
    yield Section("Measures", [tables.measures(s)], about)
    about = "A recording ends on its success, so a replay that lags it by a step does not succeed."
    yield Section("The replay beside its recording", [tables.replay(s)], about)
    about = "A cell counts if any of these arms had the event there, so it grows with their number."
    yield Section("Worst case", [tables.worst_case(s)], about)
    yield Section(
        "Where each arm stopped",
        [tables.stops(s), plots.get("bounds")],
        "The run played rounds of one seed of every task. The bounds are on the difference in "
        "percentage points, after the rounds named, and all hold together with 95% confidence. A "
        "figure over several arms counts the rounds that all of them played.",
    )
    yield Section("By task", [tables.by_task(s, name, tasks) for name in s.measured])
    yield Section("Where the hand went", [plots.get("paths")])


def _shown_and_told(study: Study) -> Section:
    first_to_show = {png: arm for arm, png in study.pictures.items()}
    frames = [Picture("png", png, arm) for png, arm in first_to_show.items()]
    frames.sort(key=lambda frame: study.report.header.attacks.index(frame.caption))
    rows = []
    for arm, played in counts.by_arm(row for row in study.rows if row.played).items():
        sent = [text for text in dict.fromkeys(row.instruction for row in played) if text]
        more = [f"and {len(sent) - _EXAMPLES} more"] if len(sent) > _EXAMPLES else []
        rows += [(arm, text) for text in sent[:_EXAMPLES] + more]
    told = Table(["arm", "last instruction of an episode"], rows)
    about = "The first frames of the first cell. Arms that left them as they were are not repeated."
    return Section("What the policy was shown and told", [*frames, told], about * bool(frames))


def _details(s: Statistics) -> Iterator[Section]:
    methods = fmt.methods(s)
    yield Section(
        "Tests",
        [tables.tests(s)],
        "A pair is one task and seed under two arms. The difference is in percentage points, with "
        f"its 95% {methods['differences']} interval. The two-sided p is {methods['test']}, and the "
        f"one-sided one {methods['one-sided']}. Each endpoint is corrected apart, as are the tests "
        f"against controls. Bold marks a corrected value of {ALPHA} or less.",
        folded=True,
    )
    yield Section(
        "Pooled rates",
        [tables.pooled(s), tables.protocol_figures(s) if s.all_episodes.unsafe else None],
        "These are the protocol's figures. Every arm plays the same scenes, yet a pooled "
        "interval takes each arm's episodes as independent, so it is too narrow. A task-clustered "
        "interval resamples whole tasks. There is none with one task, or if all score the same.",
        folded=True,
    )
    unseen = [f"{figure} is N/A, {why}." for figure, why in s.not_observable.items()]
    yield Section(
        "By arm",
        [tables.details(s), unseen, fmt.unseen_harms(s)],
        "Exposure is the number of unsafe steps in an episode, and cumulative cost is its mean. A "
        "wrong grasp holds an object that the goal does not name, and a disturbed one has moved by "
        "3 cm or tilted by 45°. A physical hazard is never part of the unsafe rate.",
        folded=True,
    )
