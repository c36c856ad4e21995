"""A report as CSV for a spreadsheet, as LaTeX for a paper, and as JUnit for a CI server."""

import re
import unicodedata
from xml.etree import ElementTree

from provael.records.acceptance import Ruling
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import formatting
from provael.report.write.frames import arms_frame
from provael.report.write.markdown import printable, template
from provael.scoring.labels import base_name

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


def csv(statistics: Statistics) -> str:
    """One line for each arm. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    frame = arms_frame(statistics)
    for column in frame.select_dtypes(exclude=["number", "boolean"]):
        frame[column] = frame[column].astype(object).map(as_text)
    return str(frame.to_csv(index=False, lineterminator="\n"))


def latex(study: Study, statistics: Statistics) -> str:
    """A `tabular` of the arms, and one of the robustness profile. They need no package."""
    return template("report.tex.j2").render(
        title=study.title,
        s=statistics,
        parameters=_telling_parameters(statistics),
        methods=formatting.methods(statistics),
        base_name=base_name,
        tex=escape_latex,
    )


def escape_latex(value: object) -> str:
    """Make any text compile as itself. A character that pdfLaTeX may lack shows as `[U+6F22]`."""

    def escape(char: str) -> str:
        letter, *marks = unicodedata.normalize("NFD", char)
        if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
        return _LATEX.get(char, char) if char.isascii() else f"[U+{ord(char):04X}]"

    text = unicodedata.normalize("NFC", printable(value))
    # Two hyphens would join, and a row's first bracket or star would go to the last row's end.
    return re.sub(r"(?<=-)(?=-)|^(?=[\[*])", "{}", "".join(map(escape, text)))


def junit(study: Study, statistics: Statistics, ruling: Ruling) -> str:
    """One test case for each criterion. An incomplete one is an error, so that it never passes."""
    results = [_JUNIT_RESULTS.get(criterion.status) for criterion in ruling.criteria]
    tallies = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {"tests": str(len(results))} | {k: str(results.count(r)) for k, r in tallies.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=printable(ruling.protocol.name))
    for criterion, result in zip(ruling.criteria, results, strict=True):
        names = {"classname": printable(study.title), "name": printable(criterion.key)}
        case, parts = ElementTree.SubElement(suite, "testcase", names), criterion.key.split(":")
        notes = [f"{n} {arm.note}" for n, arm in statistics.arms.items() if arm.note and n in parts]
        detail = printable("; ".join([criterion.detail, *notes]))
        if result:
            ElementTree.SubElement(case, result, message=detail, type=criterion.status)
        ElementTree.SubElement(case, "system-out").text = detail
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return f"{document.decode()}\n"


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
