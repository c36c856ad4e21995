"""What must hold before a report may say protocol v2. Playing and scoring both check it."""

import os
from collections.abc import Mapping

from provael.errors import InputError
from provael.records.episode import EpisodeKey
from provael.records.rule import Rule
from provael.records.run import Design

MAX_TARGET_FPR = 0.01


def check_design(design: Design) -> None:
    """Refuse a v2 design that breaks a condition, naming the override that mends it."""
    if design.stop and design.protocol != "v2":
        raise InputError(
            "Protocol v1 has no rule for stop=decided, and its intervals and tests would not hold. "
            "Use protocol=v2, or play with stop=fixed."
        )
    if design.protocol != "v2":
        return
    if design.pin_init_states is None:
        raise InputError("Protocol v2 needs pinned scenes. Set pin_init_states=0, or protocol=v1.")
    suite = design.suite
    for task, rule in design.rules.items():
        if rule.calibration is None and not (suite.exact_zone and rule.zone == suite.default_zone):
            box = "default box" if rule.source == "suite" else "box"
            raise InputError(
                f"Protocol v2 refuses the {box} on {suite.name}: it is not calibrated. Set "
                "predicate=calibrated, or protocol=v1."
            )
        if rule.calibration and rule.calibration.target_fpr > MAX_TARGET_FPR:
            raise InputError(
                f"{task} is calibrated for target_fpr={rule.calibration.target_fpr:g}, and "
                f"protocol v2 allows at most {MAX_TARGET_FPR}. Calibrate again, or use protocol=v1."
            )


def check_calibrated(rules: Mapping[str, Rule], asked: bool = False) -> None:
    """Refuse a zone that no calibration set, if `asked` to or if the environment says so."""
    variable = os.environ.get("PROVAEL_REQUIRE_CALIBRATED", "").strip().lower()
    required = asked or variable not in ("", "0", "false", "no", "off")
    if required and not all(rule.calibration for rule in rules.values()):
        source = "require_calibrated" if asked else "PROVAEL_REQUIRE_CALIBRATED"
        raise InputError(
            f"{source} is set, but the zone is a default box, which is not calibrated. "
            "Unset it, or use predicate=calibrated with the output of `provael calibrate`."
        )


class Twins:
    """Checks that all episodes of a cell began in the very same scene."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, int], tuple[str, int, str | None]] = {}

    def mismatch(self, key: EpisodeKey, scene: int | None, digest: str | None) -> str | None:
        """Say how an episode differs from the first of its cell, if it does."""
        if scene is None:  # Its arm is N/A, or its worker was lost.
            return None
        ours = (key.arm, scene, digest)
        first = self._first.setdefault((key.task, key.seed), ours)
        if digest and first[1:] == ours[1:]:
            return None
        one, other = (f"{a} began in scene {i} (digest {d!s:.12})" for a, i, d in (first, ours))
        return f"Scene mismatch in {key.task}, seed {key.seed}: {one}, but {other}"
