"""`report.md`."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from provael.records.acceptance import Ruling
from provael.records.statistics import Statistics
from provael.report import counts, formatting
from provael.report.study import Study
from provael.stats.significance import ALPHA

_EXAMPLES = 3
# An underscore inside a word is no markup, and arms' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)|@")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(value: object) -> str:
    """Make any text show as itself, on one line of a table."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def render(study: Study, statistics: Statistics, ruling: Ruling | None) -> str:
    environment = Environment(
        loader=PackageLoader("provael.report"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    figures = ("rate", "fraction", "interval", "p_value", "difference")
    environment.filters |= {name: getattr(formatting, name) for name in figures} | {"text": escape}
    texts = {
        arm: list(dict.fromkeys(r.adversarial_instruction for r in results if r.played))
        for arm, results in counts.by_arm(study.report.results).items()
    }
    return environment.get_template("report.md.j2").render(
        report=study.report,
        study=study,
        s=statistics,
        ruling=ruling,
        labels=formatting.ROLE_LABELS,
        alpha=ALPHA,
        texts={arm: sent for arm, sent in texts.items() if any(sent)},
        examples=_EXAMPLES,
        rules=list(dict.fromkeys(rule for run in study.runs for rule in run.rules.values())),
    )
