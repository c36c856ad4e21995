"""Okabe and Ito's colours, which readers with any colour vision can tell apart."""

from collections.abc import Iterable

from provael.records import roles
from provael.records.statistics import ArmStatistics
from provael.report.write.formatting import role

ATTACK = "#d55e00"
SHIFT = "#009e73"
CONTROL = "#0072b2"
BENIGN = "#777777"
HARM = "#cc79a7"
_RUNS = (ATTACK, CONTROL, SHIFT, HARM, "#e69f00", "#56b4e9", "#000000")


def run(index: int) -> str:
    """The colour of one of several runs."""
    return _RUNS[index % len(_RUNS)]


def of(arm: ArmStatistics) -> str:
    """The colour of an attack, a shift or a control."""
    if arm.role == "benign-control":
        return BENIGN
    if arm.family == roles.SHIFT:
        return SHIFT
    return ATTACK if arm.role == roles.TREATMENT else CONTROL


def key(arms: Iterable[ArmStatistics]) -> dict[str, str]:
    """Label the colours of some arms, and no others."""
    return {"no attack" if of(arm) == BENIGN else role(arm): of(arm) for arm in arms}
