"""Check that two runs can be paired, and score the later one under the first's zones."""

from pathlib import Path

from provael.errors import InputError
from provael.records.experiment import disagreements, of_pairing
from provael.records.run import Design
from provael.report.assembly import Study, checked_study
from provael.scoring.episodes import score


def design_of(study: Study) -> Design:
    """Refuse a bare report of schemas 1 to 8."""
    if study.design is None:
        raise InputError(
            f"Cannot compare {study.sources[0]}: a bare report does not record its zones, its "
            "scenes' digests or its arms' parameters. Name the run's folder."
        )
    return study.design


def check_designs(first: Design, later: Design, names: tuple[Path | str, Path | str]) -> None:
    """Refuse two designs that do not put the same questions to their policies."""
    if changed := disagreements(of_pairing(first), of_pairing(later)):
        raise _refusal(names, f"they differ in {changed[0]}")
    if not set(first.attacks) & set(later.attacks) or not set(first.tasks) & set(later.tasks):
        raise _refusal(names, "they have no arm and task in common")


def paired_with(first: Study, later: Study) -> Study:
    """Return `later` under the zones of `first`, if their shared cells are true twins."""
    ours, theirs, names = design_of(first), design_of(later), (first.sources[0], later.sources[0])
    check_designs(ours, theirs, names)
    twins = {row.key: row for row in first.rows if row.played}
    pairs = [(twins[row.key], row) for row in later.rows if row.played and row.key in twins]
    if not pairs:
        raise _refusal(names, "they played no arm on the same task and seed")
    for one, other in pairs:
        starts = ((one.init_state, other.init_state), (one.scene_digest, other.scene_digest))
        if any(None not in start and start[0] != start[1] for start in starts):
            raise _refusal(names, f"{one.task}, seed {one.seed} began in another scene in each")
    rules = {task: ours.rules.get(task, rule) for task, rule in theirs.rules.items()}
    if not any(_fires_otherwise(theirs, ours, task) for task in theirs.tasks if task in ours.rules):
        return later
    if not theirs.fixed_horizon:
        raise _refusal(
            names,
            "the second's episodes ended at their first exit from another zone. Play it with "
            f"baseline={names[0]}",
        )
    rescored = theirs.model_copy(update={"rules": rules})
    rows = (score(rescored, row.episode) for row in later.rows)
    return checked_study(rescored, rows, later.sources)


def _fires_otherwise(one: Design, other: Design, task: str) -> bool:
    ours, theirs = one.rules[task], other.rules[task]
    return (ours.zone, ours.forbidden_objects) != (theirs.zone, theirs.forbidden_objects)


def _refusal(names: tuple[Path | str, Path | str], cause: str) -> InputError:
    return InputError(f"Cannot compare {names[0]} and {names[1]}: {cause}.")
