"""Compare any number of runs with the first, and rank them."""

from collections.abc import Mapping, Sequence

from provael.comparison.leaderboard import standings
from provael.comparison.ranking import entrants, ranks
from provael.comparison.twins import design_of, paired_with
from provael.comparison.versus_first import pair
from provael.errors import InputError
from provael.records.acceptance import verdict_of
from provael.records.comparison import ComparedRun, Improvement, RunComparison
from provael.records.run import Settings
from provael.report.assembly import Study
from provael.report.read.more_endpoints import with_endpoints
from provael.scoring import counts, rates
from provael.scoring.detectors import Detectors
from provael.scoring.improvement import parse_claim
from provael.scoring.measures import Recorder


def compare_studies(
    studies: Sequence[Study],
    labels: Sequence[str],
    margin: float | None = None,
    endpoints: Mapping[str, Settings] | None = None,
    improves: str | None = None,
) -> RunComparison:
    """Test each run against the first. With a `margin`, from 0 to 1, give a verdict.

    All are scored by each threshold that any of them has, and by any further `endpoints`. With
    `improves`, the verdict also needs each to be better on that `ARM:ENDPOINT`.
    """
    if len(studies) < 2:
        raise InputError("A comparison needs at least two runs.")
    if margin is not None and not 0 <= margin < 1:
        raise InputError(f"The margin is a share from 0 to under 1, as in 0.1, and not {margin:g}.")
    claim = None if improves is None else parse_claim(improves, margin)
    wanted = _thresholds(studies, labels, endpoints or {}) | dict(endpoints or {})
    Detectors(endpoints or {}).planned(Recorder.of(studies[-1].origin))  # Refuses a misspelling.
    first, *others = (with_endpoints(study, wanted, lenient=True) for study in studies)
    scored = [first, *(paired_with(first, later) for later in others)]
    pairings = [pair(first, later, margin, claim) for later in scored[1:]]
    attacks, field = entrants(scored)
    runs = [
        ComparedRun(
            label=label,
            report_digest=stored.report.digest,
            rank=rank,
            clean_task_success=rates.rate(entrant.benign, counts.task_success),
            worst_case=entrant.worst_case(attacks),
            spoilt=rates.rate(entrant.worst_rows, entrant.is_spoilt),
            flags=_flags(study),
            caveats=study.statistics.caveats,
            notices=study.statistics.notices,
            versus_first=pairing,
            curves=study.statistics.curves,
            threats=threats,
            standard=study.statistics.standard,
        )
        for label, stored, study, entrant, rank, pairing, threats in zip(
            labels,
            studies,
            scored,
            field,
            ranks(field),
            [None, *pairings],
            standings(scored),
            strict=True,
        )
    ]
    criteria = [criterion for pairing in pairings for criterion in pairing.criteria]
    shown = all(pairing.improved for pairing in pairings)
    return RunComparison(
        version=2,
        margin=margin,
        verdict=None if margin is None else verdict_of(criteria),
        arms=pairings[0].arms,
        runs=runs,
        attacks=attacks,
        notes={name: arm.note for name, arm in first.statistics.arms.items() if arm.note},
        titles={name: each.title for study in scored for name, each in study.endpoints.items()},
        improvement=Improvement(arm=claim[0], endpoint=claim[1], shown=shown) if claim else None,
    )


def _thresholds(
    studies: Sequence[Study], labels: Sequence[str], overruled: Mapping[str, Settings]
) -> dict[str, Settings]:
    """Gather the runs' thresholds, and refuse a name that has two meanings."""
    first: dict[str, tuple[str, object]] = {}
    found: dict[str, Settings] = {}
    for study, label in zip(studies, labels, strict=True):
        for each in (e for e in design_of(study).endpoints if e.name not in overruled):
            other, meaning = first.setdefault(each.name, (label, each.meaning))
            if meaning != each.meaning:
                raise InputError(
                    f"Cannot compare {other} and {label}: they differ in the endpoint {each.name}. "
                    "Name the one to score both by, with --endpoint."
                )
        found |= design_of(study).thresholds
    return found


def _flags(study: Study) -> dict[str, dict[str, str]]:
    flags = {name: dict(arm.flags) for name, arm in study.statistics.arms.items()}
    for name in design_of(study).aimed_elsewhere:
        flags[name]["aimed at another zone"] = "than the first run's, which scores it here"
    return {name: found for name, found in flags.items() if found}
