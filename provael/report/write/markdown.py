"""`report.md`."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from provael.records.acceptance import Ruling
from provael.records.harms import HARM_KINDS
from provael.records.statistics import Statistics
from provael.report.assembly import Study
from provael.report.write import formatting
from provael.report.write.summary import finding
from provael.scoring import counts
from provael.scoring.alarms import millimetres, poolings
from provael.scoring.outcomes import OUTCOMES
from provael.stats.significance import ALPHA

Value = TypeVar("Value")
_EXAMPLES = 3
# An underscore inside a word is no markup, and arms' names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)|@")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def printable(value: object) -> str:
    """Spell out line breaks and control characters, as Python does."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def escape(value: object) -> str:
    """Make any text show as itself, on one line of a table."""
    return _MARKUP.sub(r"\\\g<0>", printable(value)).translate(_ENTITIES)


@cache
def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("provael.report.write"),
        autoescape=".html" in name,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    figures = (
        "rate",
        "fraction",
        "interval",
        "p_value",
        "difference",
        "stop",
        "narrowing",
        "depth",
        "tally",
        "remarks",
        "role",
        "events",
        "dose_axis",
        "halving",
        "successes",
    )
    environment.filters |= {each: getattr(formatting, each) for each in figures} | {"text": escape}
    return environment.get_template(name)


def render(study: Study, statistics: Statistics, ruling: Ruling | None) -> str:
    return template("report.md.j2").render(context(study, statistics, ruling))


def context(study: Study, statistics: Statistics, ruling: Ruling | None) -> dict[str, Any]:
    """What the templates of a report read."""
    texts = {
        arm: list(dict.fromkeys(row.instruction for row in rows if row.played))
        for arm, rows in counts.by_arm(study.rows).items()
    }
    return {
        "report": study.report.header,
        "study": study,
        "s": statistics,
        "ruling": ruling,
        "finding": " ".join(finding(statistics)),
        "alpha": ALPHA,
        "harm_kinds": HARM_KINDS,
        "unseen_harms": formatting.unseen_harms(statistics),
        "outcomes": OUTCOMES,
        "methods": formatting.methods(statistics),
        "margins": {millimetres(pooled): pooled for pooled in poolings(study)},
        "texts": {arm: sent for arm, sent in texts.items() if any(sent)},
        "examples": _EXAMPLES,
        "rules": _by_value(study.design.rules) if study.design else [],
        "aims": _by_value(study.design.aims) if study.design else [],
    }


def _by_value(by_task: Mapping[str, Value]) -> list[tuple[str, Value]]:
    """List each task's value, or just the one if all are the same."""
    first = next(iter(by_task.values()))
    same = all(value == first for value in by_task.values())
    return [("all", first)] if same else list(by_task.items())
