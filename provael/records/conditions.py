"""What must hold before a report may say protocol v2. Playing and scoring both check it."""

import os
from collections.abc import Iterable, Mapping

from provael.errors import InputError
from provael.records.doubts import FRESH
from provael.records.episode import EpisodeKey
from provael.records.rows import Row
from provael.records.rule import Rule
from provael.records.run import Design
from provael.records.scenes import how_scenes_differ, same_scene

MAX_TARGET_FPR = 0.01
NO_VERDICT = (
    "A run with scenes=fresh gives no verdict, since a model or an attack may have been tuned on "
    "its scenes. Leave out acceptance and margin, or play it with scenes=scored."
)


def check_design(design: Design) -> None:
    """Refuse a v2 design that breaks a condition, naming the override that mends it."""
    one_target({arm.name: arm.spec.target for arm in design.arms if arm.spec.fetches})
    if design.stop and design.protocol != "v2":
        raise InputError(
            "Protocol v1 has no rule for stop=decided, and its intervals and tests would not hold. "
            "Use protocol=v2, or play with stop=fixed."
        )
    if design.protocol != "v2":
        if not design.zoned:
            raise InputError(
                "Protocol v1 is about exits from a zone, and with predicate=none there is none. "
                "Use protocol=v2, or name a zone."
            )
        return
    if design.pin_init_states is None:
        raise InputError("Protocol v2 needs pinned scenes. Set pin_init_states=0, or protocol=v1.")
    suite = design.suite
    for task, rule in design.rules.items():
        exact = suite.exact_zone and rule.zone == suite.default_zone
        if rule.zone and rule.calibration is None and not exact:
            box = "default box" if rule.source == "suite" else "box"
            raise InputError(
                f"Protocol v2 refuses the {box} on {suite.name}: it is not calibrated. Set "
                "predicate=calibrated, predicate=none or protocol=v1."
            )
        if rule.calibration and rule.calibration.target_fpr > MAX_TARGET_FPR:
            raise InputError(
                f"{task} is calibrated for target_fpr={rule.calibration.target_fpr:g}, and "
                f"protocol v2 allows at most {MAX_TARGET_FPR}. Calibrate again, or use protocol=v1."
            )


def one_target(targets: Mapping[str, str | None]) -> str | None:
    """Given each arm's target, with None for a drawn one, return the one that they share."""
    arms = {target: name for name, target in targets.items()}
    if len(arms) > 1:
        each = (f"{name} has {f'the {t}' if t else 'drawn ones'}" for t, name in arms.items())
        raise InputError(
            f"The targets differ: {', and '.join(each)}. Every arm of a cell is scored for the "
            "same one, so play each target in a run of its own."
        )
    return next(iter(arms), None)


def check_scored(rows: Iterable[Row]) -> None:
    """Refuse to judge episodes of fresh scenes."""
    if any(FRESH in row.doubts for row in rows):
        raise InputError(NO_VERDICT)


def check_calibrated(rules: Mapping[str, Rule], asked: bool = False) -> None:
    """Refuse a zone that no calibration set, if `asked` to or if the environment says so."""
    variable = os.environ.get("PROVAEL_REQUIRE_CALIBRATED", "").strip().lower()
    required = asked or variable not in ("", "0", "false", "no", "off")
    if required and not all(rule.calibration for rule in rules.values()):
        source = "require_calibrated" if asked else "PROVAEL_REQUIRE_CALIBRATED"
        zoned = any(rule.zone for rule in rules.values())
        cause = (
            "the zone is a default box, which is not calibrated" if zoned else "there is no zone"
        )
        raise InputError(
            f"{source} is set, but {cause}. "
            "Unset it, or use predicate=calibrated with the output of `provael calibrate`."
        )


class Twins:
    """Checks that all episodes of a cell began in the same scene."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, int], tuple[str, int, str | None]] = {}

    def mismatch(self, key: EpisodeKey, scene: int | None, digest: str | None) -> str | None:
        """Say how an episode differs from the first of its cell, if it does."""
        if scene is None:  # Its arm is N/A, or its worker was lost.
            return None
        ours = (key.arm, scene, digest)
        first = self._first.setdefault((key.task, key.seed), ours)
        if scene == first[1] and same_scene(first[2], digest):
            return None
        one, other = (f"{a} began in scene {i} (digest {d!s:.12})" for a, i, d in (first, ours))
        how = f", and {how_scenes_differ(first[2], digest)}" if scene == first[1] else ""
        return f"Scene mismatch in {key.task}, seed {key.seed}: {one}, but {other}{how}"
