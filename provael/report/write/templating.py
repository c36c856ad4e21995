"""Load the templates, and make any text show as itself in Markdown and in LaTeX."""

import re
import unicodedata
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from provael.report.write.page import Banner, Command, Picture, Section, Strip, Table, in_text

_INTERVAL = r"\[[-+.\d<>]+, [-+.\d<>a-z ]+\](?![(\[:])"
# An underscore inside a word is no markup, and arms' names are full of them.
_MARKUP = r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)|@"
_TO_ESCAPE = re.compile(f"(?P<interval>{_INTERVAL})|{_MARKUP}")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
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


@cache
def template(name: str) -> Template:
    """Load one. Those of HTML escape all that they are given, and the others have filters."""
    environment = Environment(
        loader=PackageLoader("provael.report.write"),
        autoescape=".html" in name,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": escape, "tex": escape_latex, "printable": printable}
    environment.tests["in_text"] = in_text
    for kind in (Table, Banner, Picture, Strip, Command, Section):
        environment.tests[kind.__name__] = lambda block, kind=kind: isinstance(block, kind)
    return environment.get_template(name)


def printable(value: object) -> str:
    """Spell out line breaks and control characters, as Python does."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def escape(value: object) -> str:
    """Make any text show as itself in Markdown, on one line of a table."""
    escaped = _TO_ESCAPE.sub(lambda found: found["interval"] or f"\\{found[0]}", printable(value))
    return escaped.translate(_ENTITIES)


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
