"""Threat models as a run names them, and the standard evaluation that fixes six of them."""

from pydantic import JsonValue

from provael.records.files import Record

Threats = dict[str, tuple[str, ...]]
"""Each threat model's arms. A name stands for all of that arm's objectives and doses."""


class Standard(Record):
    """One version of the standard evaluation, as it ships. A run that set out to play it keeps
    this beside what it did play, so that any later release can hold the one against the other."""

    version: int
    seeds: int
    threats: Threats
    arms: dict[str, dict[str, JsonValue]]
    """The settings of every arm, controls included."""
