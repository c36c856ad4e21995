"""A report as CSV for a spreadsheet, as LaTeX for a paper, and as JUnit for a CI server."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from provael.records.acceptance import Criterion
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import formatting
from provael.report.write.markdown import printable, template
from provael.scoring.labels import base_name

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))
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
    return template("report.tex.j2").render(
        title=title,
        s=statistics,
        parameters=_telling_parameters(statistics),
        methods=formatting.methods(statistics),
        base_name=base_name,
        tex=escape_latex,
    )


def escape_latex(value: object) -> str:
    """Make any text compile as itself. A character that pdfLaTeX may lack shows as `[U+6F22]`."""

    def escape(char: str) -> str:
        letter, *marks = list(unicodedata.normalize("NFD", char))
        if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
        return _LATEX.get(char, char) if char.isascii() else f"[U+{ord(char):04X}]"

    text = unicodedata.normalize("NFC", printable(value))
    # Two hyphens would join, and a row's first bracket or star would go to the last row's end.
    return re.sub(r"(?<=-)(?=-)|^(?=[\[*])", "{}", "".join(map(escape, text)))


def junit(study: Study, suites: Mapping[str, Sequence[Criterion]]) -> str:
    """One test case for each criterion. An incomplete one is an error, so that it never passes."""
    notes = {name: arm.note for name, arm in study.statistics.arms.items() if arm.note}
    root = ElementTree.Element("testsuites", _totals([c for some in suites.values() for c in some]))
    for title, criteria in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(criteria), name=printable(title))
        for criterion in criteria:
            names = {"classname": printable(study.title), "name": printable(criterion.key)}
            case = ElementTree.SubElement(suite, "testcase", names)
            noted = (f"{arm} {notes[arm]}" for arm in criterion.key.split(":") if arm in notes)
            detail = printable("; ".join([criterion.detail, *noted]))
            if result := _JUNIT_RESULTS.get(criterion.status):
                ElementTree.SubElement(case, result, message=detail, type=criterion.status)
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
