"""The parts that a page is made of. Each is built once, and every format has a renderer for it.

All their text is plain: a renderer escapes it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Literal

from provael.records.acceptance import Verdict

PLOT_COLUMN = 3.7
"""The width in inches of one column of a plot. At its own size, it fits a phone."""
_MOST_ALIKE = 4
_MEANINGS: dict[Verdict, str] = {
    "fail": "It broke a limit that was set for it.",
    "incomplete": "It is not known to break a limit, but the evidence is too weak to pass.",
    "conditional": "It passes only because a requirement was waived.",
    "pass": "It kept within every limit that was set for it.",
}


@dataclass(frozen=True)
class Cell:
    """An entry of a table that is more than its text."""

    text: str
    remark: str = ""
    """Stands after the text, or under it."""
    strong: bool = False
    shade: tuple[Literal["good", "bad", "plain"], float] | None = None
    """A colour for a heat map, and how much of it, from 0 to 1."""
    link: str | None = None

    def __str__(self) -> str:
        return f"{self.text}, {self.remark}" if self.remark else self.text


class Table:
    """Rows of cells under their headings. A row that is too short ends in empty cells."""

    def __init__(self, headings: Iterable[str], rows: Iterable[Iterable[Cell | object]]) -> None:
        self.headings = list(headings)
        cells = ([c if isinstance(c, Cell) else Cell(str(c)) for c in row] for row in rows)
        self.rows = [row + [Cell("")] * (len(self.headings) - len(row)) for row in cells]

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class Banner:
    """A verdict, with what it was judged by and its reasons."""

    verdict: Verdict | None
    grounds: str
    reasons: Sequence[str] = ()

    @property
    def heading(self) -> str:
        return f"Verdict: {self.verdict}" if self.verdict else "No verdict"

    @property
    def meaning(self) -> str:
        """What the verdict says, for a reader who does not know the four."""
        return _MEANINGS[self.verdict] if self.verdict else ""

    @property
    def chief_reasons(self) -> list[str]:
        """The first few of those that begin alike, as with `Failed:`, so that none crowds out
        another kind."""
        kinds = groupby(self.reasons, key=lambda reason: reason.partition(": ")[0])
        return [reason for _, alike in kinds for reason in islice(alike, _MOST_ALIKE)]


@dataclass(frozen=True)
class Picture:
    """A frame, or one column of a plot. Only HTML shows it."""

    kind: Literal["svg+xml", "png", "jpeg"]
    data: str
    """In base 64."""
    caption: str


@dataclass(frozen=True)
class Strip:
    """Pictures side by side. A narrow page stacks those that do not fit."""

    pictures: Sequence[Picture]
    caption: str = ""


@dataclass(frozen=True)
class Command:
    """A line to paste into a shell."""

    line: str


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. Empty ones are left out, and so is a section that has no other."""

    title: str
    blocks: Sequence["Block | None"]
    about: str = ""
    """How to read the blocks."""
    folded: bool = False
    """Whether HTML shows it only when asked."""

    def __bool__(self) -> bool:
        return any(self.blocks)


Block = str | Sequence[str | Cell] | Table | Banner | Picture | Strip | Command | Section
"""Text is a paragraph. A list is bullets, where a `Cell` is a term and what is said of it."""


@dataclass(frozen=True)
class Page:
    """A whole report or comparison."""

    title: str
    finding: str
    """A paragraph on each line."""
    sections: Sequence[Section]
    lead: Sequence[Block] = ()
    """What stands before the finding."""


def in_text(block: Block | None) -> bool:
    """Whether a format that has no pictures has anything to show of a block."""
    if isinstance(block, Section):
        return any(map(in_text, block.blocks))
    return bool(block) and not isinstance(block, Picture | Strip)
