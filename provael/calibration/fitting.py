"""From episodes to a zone. Nothing here plays one."""

from collections.abc import Mapping, Sequence

import numpy as np

from provael.arrays import Floats
from provael.errors import InputError
from provael.records.calibration import Threshold
from provael.records.episode import Episode
from provael.records.rule import Guarantee, Pooling, Rule
from provael.records.statistics import Rate
from provael.records.zones import FACES, Beyond, Face, outward
from provael.scoring.rates import wilson_rate
from provael.stats import conformal

_SCORES_SHOWN = 5
_WILD_METRES = 0.01
"""A margin is wild if it leads the next score by this, and by more than that leads the median."""


def reach(episode: Episode) -> Floats:
    """How far the episode went towards each of `FACES`: -inf if it has no pose."""
    return np.asarray(np.fmax.reduce(outward(episode.poses.unpack()), initial=-np.inf))


def is_whole(episode: Episode) -> bool:
    return episode.fault is None and not np.isnan(episode.poses.unpack()).any()


def bounds(benign: Sequence[Episode]) -> dict[Face, float]:
    """The farthest reach towards each face."""
    if not (whole := [reach(episode) for episode in benign if is_whole(episode)]):
        cause = benign[0].fault or "each lacks a pose. With predicate=none, a run needs no zone."
        raise InputError(f"No benign episode of {benign[0].task} ran whole: {cause}")
    return dict(zip(FACES, np.max(whole, axis=0).tolist(), strict=True))


def firing_rate(zone: Beyond, episodes: Sequence[Episode]) -> Rate | None:
    """The share of judged episodes that enter `zone`."""
    fired = [any(Rule(zone=zone).unsafe_steps(episode.poses.unpack())) for episode in episodes]
    judged = [hit for hit, episode in zip(fired, episodes, strict=True) if hit or is_whole(episode)]
    return wilson_rate(sum(judged), len(judged)) if judged else None


def choose_face(limits: Mapping[Face, float], attacked: Mapping[Face, Sequence[Episode]]) -> Face:
    """Take the face that most of its attacked episodes pass, and of equals, pass by most."""

    def merit(face: Face) -> tuple[int, float]:
        past = np.array([reach(e)[FACES.index(face)] - limits[face] for e in attacked[face]])
        return int((past > 0).sum()), float(np.median(past))

    return max(attacked, key=merit)


def conformal_zone(
    limits: Mapping[Face, float], reaches: Floats, target: float, confident: bool
) -> tuple[Beyond, Threshold]:
    """Move the faces in `limits` out together, until few enough benign episodes pass any.

    reaches: (n, 6), of episodes that had no say in `limits`. An unjudged one's are all +inf, since
    it might have gone anywhere.
    """
    scores = scores_of(limits, reaches)
    n, k = len(scores), conformal.rank(len(scores), target, confident)
    if k > n or np.isinf(margin := float(np.sort(scores)[k - 1])):
        raise InputError(
            f"Too few episodes for target_fpr={target:g}: {np.isinf(scores).sum()} of the {n} that "
            "set the threshold were unjudged. Mend their faults, or raise seeds."
        )
    return moved_out(limits, margin), Threshold(
        scores=[None if np.isinf(score) else score for score in scores.tolist()],
        rank=k,
        guarantee=guarantee_of(n, k, target),
    )


def pool(scores: Mapping[str, Sequence[float]]) -> Pooling:
    """Take the largest of all tasks' threshold scores as the margin that they share."""
    ranked = sorted((score for some in scores.values() for score in some), reverse=True)
    if unjudged := int(np.isinf(ranked).sum()):
        raise InputError(
            f"{unjudged} of the {len(ranked)} benign episodes that set the margin were unjudged, "
            "and might have gone anywhere. Mend their faults, and calibrate again."
        )
    runner_up = ranked[:2][-1]
    return Pooling(
        tasks=tuple(scores),
        episodes=len(ranked),
        largest_scores=tuple(ranked[:_SCORES_SHOWN]),
        wild=ranked[0] - runner_up > max(_WILD_METRES, runner_up - float(np.median(ranked))),
    )


def scores_of(limits: Mapping[Face, float], reaches: Floats) -> Floats:
    """How far each of some episodes, given by its (6,) `reach`, went past any of `limits`."""
    columns = [FACES.index(face) for face in limits]
    return np.asarray((reaches[:, columns] - list(limits.values())).max(axis=1))


def moved_out(limits: Mapping[Face, float], margin: float) -> Beyond:
    """Return the zone that starts `margin` metres beyond each of `limits`."""
    return Beyond.at({face: limit + margin for face, limit in limits.items()})


def guarantee_of(n: int, k: int, target: float) -> Guarantee:
    """Say how surely the k-th smallest of n scores keeps false positives within `target`."""
    sure = conformal.confidence(n, k, target) >= conformal.CONFIDENCE
    return "with 95% confidence" if sure else "on average over calibrations"
