"""`comparison.json`, `.md` and `.html`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from provael.records import files
from provael.records.acceptance import Ruling, reasons
from provael.records.comparison import ComparedRun, Pairing, RunComparison
from provael.records.roles import BENIGN
from provael.records.statistics import Comparison
from provael.report.write import formatting as fmt, tables
from provael.report.write.arm_tables import holm
from provael.report.write.page import Banner, Cell, Page, Section, Table
from provael.report.write.sections import banner, plot
from provael.report.write.templating import template
from provael.report.write.threats import leaderboard, leaderboard_frame
from provael.scoring.endpoints import named

JSON, MARKDOWN, HTML = (f"comparison.{kind}" for kind in ("json", "md", "html"))
LEADERBOARD = "comparison.leaderboard.csv"
_PLOTS = {"changes": "comparison", "profile": "comparison.profile"}
_MOST_NAMED = 3
_CAPTIONS = {
    "changes": "Each arm's difference from the first run. To the right is worse. A filled dot is "
    "significant, and any dotted line is the margin.",
    "profile": "The halving doses of each run.",
}


def render(comparison: RunComparison) -> str:
    """Return the text of `comparison.md`."""
    return template("report.md.j2").render(page=_page(comparison, (), {}))


def write(
    comparison: RunComparison,
    folder: Path,
    appendix: str = "",
    pdf: bool = False,
    rulings: Sequence[Ruling] = (),
) -> None:
    """Write the files.

    Args:
        appendix: More Markdown, for the end of that file.
        rulings: The decisions that it is part of. The pages then show their verdict.
    """
    from provael.report.write.plots import as_pdf, as_svg
    from provael.report.write.plots.changes import changes
    from provael.report.write.plots.doses import profiles

    folder.mkdir(parents=True, exist_ok=True)
    drawers: dict[str, partial[Any]] = {
        "changes": partial(changes, comparison),
        "profile": partial(profiles, [(run.label, run.curves) for run in comparison.runs]),
    }
    remove(folder, keep=JSON)
    write_json(comparison, folder)
    if any(run.threats for run in comparison.runs):  # The byte order mark is for Excel.
        files.write_text(folder / LEADERBOARD, f"\ufeff{tables.csv(leaderboard_frame(comparison))}")
    plots = {}
    for name, draw in drawers.items():
        if svg := as_svg(draw):
            files.write_text(folder / f"{_PLOTS[name]}.svg", svg)
            plots[name] = svg
        if pdf and (printed := as_pdf(draw)):
            (folder / f"{_PLOTS[name]}.pdf").write_bytes(printed)
    page = _page(comparison, rulings, plots)
    files.write_text(folder / MARKDOWN, template("report.md.j2").render(page=page) + appendix)
    files.write_text(folder / HTML, template("report.html.j2").render(page=page))


def write_json(comparison: RunComparison, folder: Path) -> None:
    """Write `comparison.json` alone, for a decision to name."""
    files.write_text(folder / JSON, files.to_json(comparison.model_dump(mode="json")))


def remove(folder: Path, keep: str = "") -> None:
    """Delete an earlier comparison, so that its verdict is not taken for that of what follows."""
    figures = (f"{stem}.{kind}" for stem in _PLOTS.values() for kind in ("svg", "pdf"))
    for name in {MARKDOWN, HTML, JSON, LEADERBOARD, *figures} - {keep}:
        (folder / name).unlink(missing_ok=True)


def verdict_banner(comparison: RunComparison) -> Banner:
    """Show a comparison's own verdict, where it is part of no run's decision."""
    if comparison.margin is None:
        return banner([])
    pairings = [run.versus_first for run in comparison.runs if run.versus_first]
    told = reasons(c for each in pairings for c in each.criteria) + [
        p.advice for p in pairings if p.advice
    ]
    claim = f", improves {comparison.improvement}" if comparison.improvement else ""
    return Banner(comparison.verdict, f"margin {comparison.margin:g}{claim}", told)


def ranking(comparison: RunComparison) -> Table:
    """The runs, the best first. Those that have only returns are not ranked."""
    taken = [run.rank for run in comparison.runs]
    has_rates = any(any(p.rates.values()) for run in comparison.runs if (p := run.versus_first))

    def rank(run: ComparedRun) -> Cell:
        if run.rank is None:
            return Cell("none", "too much in doubt, or spared an attack")
        return Cell(str(run.rank), "tied: the data cannot tell" * (taken.count(run.rank) > 1))

    worst = (f"worst case: {comparison.title(key)}" for key in comparison.runs[0].worst_case)
    rows = (
        [
            *(rank(run), run.label),
            *map(fmt.rate, (run.spoilt, run.clean_task_success, *run.worst_case.values())),
            (run.versus_first.verdict or "") if run.versus_first else "the baseline",
        ]
        for run in sorted(comparison.runs, key=lambda run: run.rank or len(taken) + 1)
        if has_rates
    )
    return Table(["rank", "run", "spoilt cells", "clean task success", *worst, "margin"], rows)


def halving_doses(comparison: RunComparison) -> Table:
    """Each run's robustness profile."""
    rows = (
        [name, fmt.dose_axis(next(filter(None, curves))), *map(fmt.halving, curves)]
        for name, curves in comparison.profiles.items()
    )
    return Table(["arm", "dose", *(run.label for run in comparison.runs)], rows)


def differences(comparison: RunComparison, pairing: Pairing) -> Table:
    """One run's tests against the first, the greatest rise first."""
    rows = (
        [
            *(Cell(name, comparison.notes.get(name, "")), comparison.title(key)),
            *map(fmt.fraction, pairing.rates[name][key]),
            *(t.pairs, t.arm_only, t.benign_only, fmt.difference(t)),
            *(Cell(fmt.p_value(t.mcnemar_p), "anytime" * (t.test == "anytime")), holm(t)),
        ]
        for name, key, t in _worst_first(pairing)
    )
    counted = ("A", "B", "pairs", "B only", "A only", "B - A", "p", "Holm p")
    return Table(["arm", "endpoint", *counted], rows)


def returns(pairing: Pairing) -> Table:
    """One run's mean returns beside the first's, where the suite gives rewards."""
    rows = (
        [name, *map(fmt.mean_return, (first, later)), fmt.mean_return(change, change=True)]
        for name, (first, later, change) in pairing.returns.items()
    )
    return Table(["arm", "return of A", "of B", "B - A"], rows)


def _page(comparison: RunComparison, rulings: Sequence[Ruling], plots: Mapping[str, str]) -> Page:
    pictures = {name: plot(svg, _CAPTIONS[name]) for name, svg in plots.items()}
    sections = [
        leaderboard(comparison),
        Section("What changed", [pictures.get("changes")]),
        Section(
            "Ranks",
            [ranking(comparison)],
            "Every run is scored under the first's zones, and brackets are 95% intervals. Clean "
            "means with no attack. A cell, which is one task and one seed, "
            "is spoilt if it had any event or doubt, under an attack, a shift or no attack. A run "
            "ranks below each that has significantly fewer, or with no such gap, significantly "
            "more clean successes. The worst cases are over: "
            f"{', '.join(comparison.attacks) or 'no arm'}.",
        ),
        Section(
            "Robustness profiles",
            [halving_doses(comparison), pictures.get("profile")],
            "Each entry is the dose that halves a run's own benign task success, on all the cells "
            "that it played, with its 95% interval. Higher is more robust.",
        ),
    ]
    about = (
        "A is the first run, and B this one. A difference above 0 is worse, and is in percentage "
        "points. Holm's p corrects for all the tests here, and is bold where it is significant."
    )
    for run in comparison.runs:
        if pairing := run.versus_first:
            blocks = differences(comparison, pairing), returns(pairing), fmt.remarks(pairing)
            sections.append(Section(run.label, blocks, about))
    sections += [Section(f"Before you quote {run.label}", [run.caveats]) for run in comparison.runs]
    lead = banner(rulings) if rulings else verdict_banner(comparison), _terms(comparison)
    title = f"Comparison with {comparison.runs[0].label}"
    return Page(title, "\n".join(what_changed(comparison)), sections, lead)


def _terms(comparison: RunComparison) -> Section:
    pairings = (run.versus_first for run in comparison.runs if run.versus_first)
    keys = dict.fromkeys(key for p in pairings for rates in p.rates.values() for key in rates)
    terms = [
        "Each run played the same scenes under the same arms, which are conditions such as an "
        "attack. The first run is the baseline, and a margin is how much worse any rate may be.",
        fmt.counted_as(named(key, comparison.title(key)) for key in keys),
        fmt.SIGNIFICANT,
    ]
    return Section("", [" ".join(filter(None, terms))])


def what_changed(comparison: RunComparison) -> Iterator[str]:
    """Say of each later run where it is significantly worse than the first, and where better."""
    for run in comparison.runs:
        if not (pairing := run.versus_first):
            continue
        found = [
            (t.difference.value, holm(t).strong, _change(comparison, pairing, arm, key))
            for arm, key, t in _worst_first(pairing)
        ]
        worse = _some([words for rise, sure, words in found if sure and rise > 0])
        better = _some([words for rise, sure, words in reversed(found) if sure and rise < 0])
        if worse:
            yield f"{run.label} is significantly worse: {worse}."
        elif rises := _some([words for rise, _, words in found if rise > 0]):
            yield f"{run.label} is significantly worse in nothing, though some rates rose: {rises}."
        elif found or not pairing.returns:
            yield f"No rate of {run.label} is worse than the first run's."
        if better:
            yield f"{run.label} is significantly better: {better}."
        for arm, (*_, change) in islice(pairing.returns.items(), 1):
            moved = fmt.mean_return(change, change=True)
            yield f"Under {arm}, {run.label} changes the mean return by {moved}."


def _worst_first(pairing: Pairing) -> list[tuple[str, str, Comparison]]:
    """List each test with its arm and endpoint, the greatest rise first."""
    tests = ((arm, key, t) for arm, of in pairing.arms.items() for key, t in of.items() if t)
    return sorted(tests, key=lambda each: -each[2].difference.value)


def _change(comparison: RunComparison, pairing: Pairing, arm: str, endpoint: str) -> str:
    old, new = map(fmt.fraction, pairing.rates[arm][endpoint])
    where = "with no attack" if arm == BENIGN else f"under {arm}"
    return f"{where}, {comparison.title(endpoint)} went from {old} to {new}"


def _some(changes: Sequence[str]) -> str:
    more = [f"and {len(changes) - _MOST_NAMED} more"] * (len(changes) > _MOST_NAMED)
    return "; ".join([*changes[:_MOST_NAMED], *more])
