"""Notices: all that a reader must know before trusting a figure or a verdict."""

from typing import Literal

from provael.records.files import Record


class Notice(Record):
    """One reason for care, with where it applies and what to do about it."""

    code: str
    """Names the kind of notice. One that blocks is also the key of its criterion."""
    text: str
    remedy: str = ""
    level: Literal["alarm", "flag", "caveat"] = "caveat"
    """An alarm suggests that the run went wrong, and a flag that an arm was too weak to say much.
    A caveat limits what sound figures mean."""
    blocks: bool = False
    """Whether it keeps a verdict from passing."""
    arms: dict[str, str] = {}
    """The arms that it is about, each with how far it applies. Empty for the whole run."""
    endpoint: str | None = None
    """The one endpoint that it is about, if it leaves the others sound."""

    def __str__(self) -> str:
        return f"{self.text} {self.remedy}".strip()
