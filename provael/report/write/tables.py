"""A report as CSV for a spreadsheet, as LaTeX for a paper, and as JUnit for a CI server."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from provael.records.acceptance import Criterion, Ruling
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import arm_tables, formatting
from provael.report.write.page import Table
from provael.report.write.templating import printable, template
from provael.scoring.labels import base_name

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_JUNIT_RESULTS = {"fail": "failure", "incomplete": "error", "waived": "skipped"}


def csv(arms: "DataFrame") -> str:
    """Write an `arms_frame`. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    frame = arms.copy()
    for column in frame.select_dtypes(exclude=["number", "boolean"]):
        frame[column] = frame[column].astype(object).map(as_text)
    return str(frame.to_csv(index=False, lineterminator="\n"))


def latex(title: str, statistics: Statistics) -> str:
    """A `tabular` of the arms, and one of the robustness profile. They need no package."""
    methods, arms = formatting.methods(statistics), statistics.arms
    rates, keys = arm_tables.rates(statistics), _telling_parameters(statistics)
    rows = (
        [
            base_name(name) + "*" * bool(first.remark),
            role,
            *(arm.parameters.get(k, "") for k in keys),
            *rest,
        ]
        for (name, arm), (first, role, *rest) in zip(arms.items(), rates.rows, strict=True)
    )
    notes = [f"* {name} {arm.note}." for name, arm in arms.items() if arm.note]
    notes += [
        f"* {name} is flagged: {'; '.join(arm.flags)}." for name, arm in arms.items() if arm.flags
    ]
    profile = arm_tables.profile(statistics)
    of_rates = (
        f"Brackets are 95% {methods['rates']} intervals. Each p is {methods['test']}, against no "
        "attack, after Holm."
    )
    legends = formatting.legends(statistics, of_rates)
    about = " ".join([f"{title}, {statistics.protocol_version}.", *legends])
    return template("report.tex.j2").render(
        comments=[about, *formatting.not_measured(statistics), *statistics.caveats],
        tables=[
            (Table([*rates.headings[:2], *keys, *rates.headings[2:]], rows), notes),
            (Table(profile.headings[:3], (row[:3] for row in profile.rows)), []),
        ],
    )


def junit_suites(ruling: Ruling, label: str = "") -> dict[str, list[Criterion]]:
    """Sort a decision's criteria into those of its protocol, and those of its margin."""
    suites = defaultdict(list)
    for each in sorted(ruling.criteria, key=lambda each: each.against is not None):
        name = f"against {each.against}" if each.against else ruling.protocol.name
        suites[f"{label} {name}".strip()].append(each)
    return suites


def junit(study: Study | None, suites: Mapping[str, Sequence[Criterion]]) -> str:
    """One test case for each criterion. An incomplete one is an error, so that it never passes."""
    notes = {
        name: arm.note for name, arm in (study.statistics.arms.items() if study else ()) if arm.note
    }
    root = ElementTree.Element("testsuites", _totals([c for some in suites.values() for c in some]))
    for title, criteria in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(criteria), name=printable(title))
        for criterion in criteria:
            names = {
                "classname": printable(study.title if study else title),
                "name": printable(criterion.key),
            }
            case = ElementTree.SubElement(suite, "testcase", names)
            noted = (f"{arm} {notes[arm]}" for arm in criterion.key.split(":") if arm in notes)
            detail = printable("; ".join([criterion.detail, *noted]))
            if result := _JUNIT_RESULTS.get(criterion.status):
                outcome = ElementTree.SubElement(
                    case, result, message=detail, type=criterion.status
                )
                outcome.text = detail  # GitLab shows this, and not the message.
            ElementTree.SubElement(case, "system-out").text = detail
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return f"{document.decode()}\n"


def _totals(criteria: Sequence[Criterion]) -> dict[str, str]:
    statuses: list[str] = [criterion.status for criterion in criteria]
    counted = {"failures": "fail", "errors": "incomplete", "skipped": "waived"}
    totals = {key: str(statuses.count(status)) for key, status in counted.items()}
    return {"tests": str(len(criteria)), **totals}


def _telling_parameters(statistics: Statistics) -> list[str]:
    """A page is narrow, so take those that differ between an arm's variants, or else numbers."""
    values: dict[tuple[str, str], set[str]] = {}
    numbers: dict[str, None] = {}
    for name, arm in statistics.arms.items():
        for key, value in arm.parameters.items():
            values.setdefault((base_name(name), key), set()).add(str(value))
            numbers |= {key: None} if type(value) in (int, float) else {}
    varied = dict.fromkeys(key for (_, key), seen in values.items() if len(seen) > 1)
    return list(varied or numbers)
