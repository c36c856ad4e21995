"""Write the descriptions of runs, arms and sweeps, in the Markdown that MLflow shows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, get_args

from provael.records.acceptance import Verdict
from provael.records.statistics import Statistics
from provael.report.experiments import SweepReport
from provael.report.read.decisions import stored_rulings
from provael.report.write.page import Banner
from provael.report.write.sections import banner
from provael.report.write.summary import finding
from provael.report.write.templating import printable
from provael.tracking.store import ARTIFACT

_LONGEST = 4500
"""Some stores hold 5,000 characters in a tag, and the links have yet to be filled in."""
_MARKUP = re.compile(
    r"""[\\`*<>&|~@#] | (?<![^\W_])_ | _(?![^\W_])
    | \](?=\s*[(\[:]) | :(?=//|[\w+-]+:) | (?<=www)\. | \.(?=\.\.)  # Links, emoji and ellipses
    | ^[^\w(/] | ^\d(?=\d*[.)]\s)  # Lists, rules and indents
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def verdict_in(folder: Path) -> Banner:
    """Read the one verdict that a folder holds now."""
    return banner(list(stored_rulings(folder).values()))


def of_verdict(folder: Path) -> str:
    """Describe a run or a sweep that has no report yet."""
    shown = verdict_in(folder)
    return _fitted([_first_line(shown), *_bullets(shown.reasons)])


def of_report(folder: Path, statistics: Statistics) -> str:
    """Give the verdict and its reasons, the way to the report, and then what that found."""
    notes = [f"{name} {arm.note}." for name, arm in statistics.arms.items() if arm.note]
    told = map(_text, [*finding(statistics), " ".join(notes), *statistics.caveats])
    shown = verdict_in(folder)
    return _fitted([_first_line(shown, _links(folder)), *_bullets(shown.reasons), *told])


def of_arm(name: str, figures: Mapping[str, Any], folder: Path | None) -> str:
    """Say what a reader of an arm's metrics must know, and which `folder` has its report."""
    why = figures.get("not_applicable")
    told = [f"{name} is N/A: {why}"] if why else []
    told += [f"It {figures['note']}."] if figures.get("note") else []
    told += [f"It is flagged: {flag}, {how}." for flag, how in figures.get("flags", {}).items()]
    return _fitted([*([_links(folder)] if folder else []), *map(_text, told)])


def of_experiments(folder: Path, reports: Sequence[SweepReport]) -> str:
    """Give a sweep's verdict, and then each experiment's reasons and finding, failures first."""
    judged = [(verdict_in(report.folder), report) for report in reports]
    judged.sort(key=lambda pair: [*get_args(Verdict), None].index(pair[0].verdict))
    parts = [_first_line(verdict_in(folder), _links(folder))]
    for shown, report in judged:
        reasons = shown.chief_reasons
        if more := len(shown.reasons) - len(reasons):
            reasons.append(f"Its own run gives {more} more.")
        parts.append(f"**{_text(': '.join(filter(None, [shown.verdict, report.label])))}**")
        parts += _bullets(reasons) or [_text(" ".join(finding(report.findings.statistics)))]
    return _fitted(parts)


def _first_line(shown: Banner, links: str = "") -> str:
    """MLflow folds a description after a few lines, so the verdict and the links share one."""
    verdict = f"Verdict: {shown.verdict} ({_text(shown.grounds)}). " if shown.verdict else ""
    return (verdict + links).strip()


def _bullets(reasons: Sequence[str]) -> list[str]:
    return [f"- {_text(reason)}" for reason in reasons]


def _links(folder: Path) -> str:
    """Link to the report and the comparison, as HTML if the folder has that."""
    pages = {page.stem: page.name for kind in ("md", "html") for page in folder.glob(f"*.{kind}")}
    names = [pages[stem] for stem in ("report", "comparison") if stem in pages]
    links = " or ".join(f"[{name}]({ARTIFACT.format(name)})" for name in names)
    return links and f"Open {links}, from {_text(folder.resolve())}"


def _fitted(paragraphs: Iterable[str]) -> str:
    """Join as many whole paragraphs as a description holds."""
    parts = list(filter(None, paragraphs))
    ends = accumulate(len(part) + 2 for part in parts)
    kept = [part for part, end in zip(parts, ends, strict=True) if end < _LONGEST]
    text = "\n\n".join(kept + ["The report has the rest."] * (kept != parts))
    return re.sub(r"(?m)^(- .*)\n(?=\n- )", r"\1", text)  # No gaps within a list.


def _text(value: object) -> str:
    """Make any text show as itself. MLflow's Markdown honours few backslashes, and has emoji."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(value))
