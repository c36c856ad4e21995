"""What tells one model from another, whether or not it declares a digest."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from provael.records.files import Record

Sources = dict[str, str]
"""The digest of each module of a plug-in's code, and of each file that its settings name."""
WRITTEN = "written by the plug-in"
"""Stands for the digest of a file that is the plug-in's output. It agrees with any other."""
Stamps = dict[str, tuple[int, int] | None]
"""The size and the time of change of some files, by path."""
ANSWERS = "policy, by its answers to a fixed probe"
"""The name under which two records' answers are compared."""
_DIGESTS = ("weights digest", "processors digest")
_log = logging.getLogger(__name__)


class Identity(Record):
    """What a run found out about its policy and its suite before the first episode."""

    policy_sources: Sources = {}
    suite_sources: Sources = {}
    termination_sources: Sources = {}
    repeatable: bool | None = None
    """Whether the same question got the same answer. None if the policy could answer none."""
    answers: list[float] | None = None
    """Its first actions on a fixed probe, where those can tell it from another policy."""


@dataclass(frozen=True)
class Answers:
    """Probe answers that count as equal within what other hardware changes of them."""

    values: list[float]
    tolerance: float
    """As a share of the largest of them."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Answers) or len(other.values) != len(self.values):
            return False
        slack = max(self.tolerance, other.tolerance) * max(map(abs, self.values + other.values))
        return all(abs(a - b) <= slack for a, b in zip(self.values, other.values, strict=True))

    def __repr__(self) -> str:
        return f"[{', '.join(f'{value:.4g}' for value in self.values[:6])}, ...]"


class _AnyDigest:
    def __eq__(self, other: object) -> bool:
        return True


def comparable(sources: Sources) -> dict[str, object]:
    """Return `sources` in a form in which an output of the plug-in equals anything."""
    return {key: _AnyDigest() if digest == WRITTEN else digest for key, digest in sources.items()}


def digests_outrank(changes: Sequence[str], *conditions: Mapping[str, object]) -> bool:
    """Whether two records have equal digests and differ only in their answers. If so, it warns.

    Other hardware rounds otherwise, and a sampler may draw other noise there.
    """
    digested = all(each.get(name) for each in conditions for name in _DIGESTS)
    if not (digested and changes and all(change.startswith(ANSWERS) for change in changes)):
        return False
    _log.warning(
        "The policy answers the probe otherwise than it did, as on other hardware or libraries. "
        "Its weights and processors have the same digests, so it counts as the same policy."
    )
    return True


def tolerance_for(precision: str | None) -> float:
    """How far, as a share of the largest action, one model's answers differ between devices."""
    narrow = any(width in (precision or "") for width in ("16", "8", "int4", "half", "autocast"))
    return 5e-2 if narrow else 3e-3
