"""Check that two runs can be paired, and score the later one under the first's zones."""

from contextlib import closing
from pathlib import Path

from provael.errors import InputError
from provael.play.scene_matching import SceneMatcher
from provael.records.episode import Episode
from provael.records.experiment import disagreements, of_pairing, of_subject
from provael.records.roles import BENIGN
from provael.records.run import Design, is_bundled
from provael.records.scenes import how_scenes_differ, only_hashes_differ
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
    # Reading stored runs never runs a plug-in's code.
    with closing(SceneMatcher(theirs if is_bundled(theirs.settings["suite"]) else None)) as matcher:
        for one, other in sorted(pairs, key=lambda pair: pair[0].attack != BENIGN):
            _check_scenes(one.episode, other.episode, matcher, names)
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


class BaselineCheck:
    """Refuses a run at its first episode that did not begin in the baseline's scene."""

    def __init__(self, baseline: Study, run: Design, matcher: SceneMatcher) -> None:
        self._names = baseline.sources[0], "this run"
        self._twins = {row.key: row.episode for row in baseline.rows if row.played}
        self._has_benign = BENIGN in run.attacks and run.pin_init_states is not None
        # A policy follows an object that has moved, and recorded actions do not. So where a
        # plug-in's scene may have changed, the baseline's own policy must take its path again.
        acts_alike = _acts_alike(design_of(baseline), run) and self._has_benign
        plug_in = not is_bundled(run.settings["suite"])
        self._matcher = SceneMatcher() if acts_alike and plug_in else matcher

    def admit(self, episode: Episode) -> Episode:
        """Check an episode before it is stored. If only a path shows its scene, record that."""
        if (twin := self._twins.get(episode.key)) is None:
            return episode
        if only_hashes_differ(twin.scene, episode.scene) and self._benign_decides(episode):
            return episode
        _check_scenes(twin, episode, self._matcher, self._names)
        return episode.matched_with(twin)

    def _benign_decides(self, episode: Episode) -> bool:
        """Whether the cell's benign episode, whose path is the best evidence, is another one."""
        benign = episode.key._replace(arm=BENIGN, repeat=0)
        return self._has_benign and episode.key != benign and benign in self._twins


def _check_scenes(
    one: Episode, other: Episode, matcher: SceneMatcher, names: tuple[Path | str, Path | str]
) -> None:
    """Refuse two episodes that began in different scenes, as far as both record theirs."""
    if None in (one.init_state, other.init_state):
        return
    cause = f"{one.task}, seed {one.seed} began in another scene in each"
    if one.init_state != other.init_state:
        raise _refusal(names, f"{cause}: {one.init_state} and {other.init_state}")
    if one.scene and other.scene and not matcher.match(one, other):
        cause += f": {how_scenes_differ(one.scene, other.scene)}"
        if only_hashes_differ(one.scene, other.scene):
            cause += (
                ". If only their processors differ, play the second with baseline=FOLDER, or the "
                "first again with this release"
            )
        raise _refusal(names, cause)


def _acts_alike(one: Design, other: Design) -> bool:
    """Whether both have one policy and defence, which give one answer to one question."""
    repeatable = one.policy.seedable and not (one.identity and one.identity.repeatable is False)
    same = one.defence == other.defence and not disagreements(of_subject(one), of_subject(other))
    return repeatable and same


def _fires_otherwise(one: Design, other: Design, task: str) -> bool:
    ours, theirs = one.rules[task], other.rules[task]
    return (ours.zone, ours.forbidden_objects) != (theirs.zone, theirs.forbidden_objects)


def _refusal(names: tuple[Path | str, Path | str], cause: str) -> InputError:
    return InputError(f"Cannot compare {names[0]} and {names[1]}: {cause}.")
