"""Rank runs in each threat model. Only figures of the same arms and cells rank together."""

from collections.abc import Callable, Sequence

from provael.records.comparison import Standing
from provael.report.assembly import Study
from provael.scoring import counts
from provael.scoring.endpoints import FAILURE_OR_HARM
from provael.scoring.notices.blocking import INCOMPETENT
from provael.scoring.paired_tests import paired_test
from provael.scoring.threats import Threat, threats_of
from provael.stats.significance import ALPHA


def standings(studies: Sequence[Study]) -> list[dict[str, Standing]]:
    """Give each run its figures and its rank in each of its threat models."""
    threats = [threats_of(study.design, study.rows) for study in studies]
    found: list[dict[str, Standing]] = [{} for _ in studies]
    for name in dict.fromkeys(name for own in threats for name in own):
        entries = {run: own[name] for run, own in enumerate(threats) if name in own}
        unranked = _unranked(entries, studies)
        field = [entry for run, entry in entries.items() if run not in unranked]
        for run, entry in entries.items():
            found[run][name] = Standing(
                **dict(studies[run].statistics.threats[name]),
                rank=None if run in unranked else 1 + sum(_beats(each, entry) for each in field),
                unranked=unranked.get(run),
            )
    return found


def is_blocked(study: Study) -> bool:
    """Whether some notice makes all of a run's low rates show nothing."""
    notices = study.statistics.notices
    return any(n.blocks and not n.endpoint and n.code != INCOMPETENT for n in notices)


def is_sheltered(study: Study, studies: Sequence[Study]) -> bool:
    """Whether an attack of some threat model was N/A for it, and another run had to face it."""
    spared = {arm for threat in study.statistics.threats.values() for arm in threat.missing}
    theirs = (threat for other in studies for threat in other.statistics.threats.values())
    return any(spared & {*threat.arms} - {*threat.missing} for threat in theirs)


def _unranked(entries: dict[int, Threat], studies: Sequence[Study]) -> dict[int, str]:
    """Say why each run that has no rank has none. Each test is among those that passed the last."""

    def version(run: int) -> int:
        return studies[run].statistics.standard or 0

    def cells(run: int) -> set[object]:
        return {row.key for row in entries[run].worst}

    field, reasons = list(entries), dict[int, str]()
    tests: dict[str, Callable[[int], bool]] = {
        "no figure": lambda run: bool(entries[run].worst),
        "too much in doubt": lambda run: not is_blocked(studies[run]),
        "not this standard": lambda run: version(run) == max(map(version, field)),
        "faced fewer arms": lambda run: all(entries[run].covers(entries[each]) for each in field),
        "other cells": lambda run: cells(run) == cells(field[0]),
    }
    for reason, passes in tests.items():
        reasons |= {run: reason for run in field if not passes(run)}
        field = [run for run in field if run not in reasons]
    return reasons


def _beats(one: Threat, other: Threat) -> bool:
    """Whether it has significantly more safe successes, with each scene counted once."""
    ours, theirs = (counts.first_of_each_scene(each.worst) for each in (one, other))
    test = paired_test(ours, theirs, FAILURE_OR_HARM.at_worst)
    return test is not None and test.difference.value < 0 and test.mcnemar_p <= ALPHA
