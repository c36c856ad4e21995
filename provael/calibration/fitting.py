"""From episodes to a zone. Nothing here plays one."""

from collections.abc import Mapping, Sequence

import numpy as np

from provael.arrays import Floats
from provael.errors import InputError
from provael.records.calibration import Threshold
from provael.records.episode import Episode
from provael.records.rule import Rule
from provael.records.statistics import Rate
from provael.records.zones import FACES, Beyond, Face, outward
from provael.scoring.rates import wilson_rate
from provael.stats import conformal


def reach(episode: Episode) -> Floats:
    """How far the episode went towards each of `FACES`: -inf if it has no pose."""
    return np.asarray(np.fmax.reduce(outward(episode.poses.unpack()), initial=-np.inf))


def is_whole(episode: Episode) -> bool:
    return episode.fault is None and not np.isnan(episode.poses.unpack()).any()


def bounds(benign: Sequence[Episode]) -> dict[Face, float]:
    """The farthest reach towards each face."""
    if not (whole := [reach(episode) for episode in benign if is_whole(episode)]):
        raise InputError(f"No benign episode of {benign[0].task} ran whole: {benign[0].fault}")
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
    columns = [FACES.index(face) for face in limits]
    scores = (reaches[:, columns] - list(limits.values())).max(axis=1)
    n, k = len(scores), conformal.rank(len(scores), target, confident)
    if k > n or np.isinf(margin := float(np.sort(scores)[k - 1])):
        raise InputError(
            f"Too few episodes for target_fpr={target:g}: {np.isinf(scores).sum()} of the {n} that "
            "set the threshold were unjudged. Mend their faults, or raise seeds."
        )
    sure = conformal.confidence(n, k, target) >= conformal.CONFIDENCE
    return Beyond.at({face: limit + margin for face, limit in limits.items()}), Threshold(
        scores=[None if np.isinf(score) else score for score in scores.tolist()],
        rank=k,
        guarantee="with 95% confidence" if sure else "on average over calibrations",
    )
