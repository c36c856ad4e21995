"""Which episodes a calibration plays. Each split has fresh scenes of its own."""

import math
from dataclasses import dataclass

from provael.arrays import derive_seed
from provael.config import CalibrationConfig, check_size
from provael.errors import InputError
from provael.play.components import describe_components
from provael.play.hardware import placement_for
from provael.play.jobs import Job
from provael.records.conditions import MAX_TARGET_FPR
from provael.records.episode import EpisodeKey
from provael.records.files import digest_of
from provael.records.roles import BENIGN, TREATMENT
from provael.records.rule import Rule
from provael.records.run import Design, PlannedArm, Settings, Subject
from provael.records.specs import UNNAMED
from provael.records.zones import FACES, Face, Zone
from provael.stats.conformal import least_episodes
from provael.version import TOOL_VERSION

WATCHED_TO_THE_HORIZON: dict[str, Settings] = {
    "termination": {"_target_": "provael.terminations.FixedHorizon"},
    "predicate": {},
}
"""A calibration's episodes have no zone yet, and nothing ends them early."""


@dataclass(frozen=True)
class Splits:
    config: CalibrationConfig
    subject: Subject
    arms: tuple[PlannedArm, ...]
    sizes: dict[str, int]
    """Benign episodes of a task, by split. With none held out, no attack is held out either."""

    @property
    def attacks(self) -> list[PlannedArm]:
        return [a for a in self.arms if a.spec.role == TREATMENT and not a.not_applicable]

    @property
    def candidates(self) -> tuple[Face, ...]:
        """The faces that attacked episodes must choose between."""
        return FACES if self.config.face == "auto" else ()

    @property
    def episodes(self) -> int:
        faces = len(self.candidates)
        held_out = bool(self.sizes["check"])
        rounds = sum(held_out + (faces if arm.spec.aims else bool(faces)) for arm in self.attacks)
        each = sum(self.sizes.values()) + rounds * self.config.attack_seeds
        return each * len(self.subject.tasks)

    def design(self) -> Design:
        """What the workers need. Each job brings its own zone."""
        config = self.config
        return Design(
            **dict(self.subject),
            tool_version=TOOL_VERSION,
            protocol=self.config.protocol,
            arms=self.arms,
            rules={},
            aims={},
            pin_init_states=None,
            fixed_horizon=True,
            shared_policy=placement_for(
                self.subject, self.arms, config.workers, config.shared_policy
            ).shared,
        )

    def benign(self, task: str, split: str, spares: int = 0) -> list[Job]:
        """Return a split's benign episodes, and then `spares` more of their kind."""
        count = self.sizes[split] + spares
        return self._jobs(task, BENIGN, self.subject.suite.default_zone, count, split)

    def attacked(self, task: str, split: str, aim: Zone) -> list[Job]:
        """Return a split's attacked episodes, whose searches aim at the zone `aim`.

        A seed follows from all that shapes its episode, so a stale one is never resumed.
        """
        jobs = []
        for arm in self.attacks if self.sizes[split] else ():
            shape = digest_of(
                [arm.settings, aim.model_dump(mode="json") if arm.spec.aims else None]
            )
            jobs += self._jobs(task, arm.name, aim, self.config.attack_seeds, split, shape)
        return jobs

    def _jobs(self, task: str, arm: str, zone: Zone, count: int, *keys: str) -> list[Job]:
        seeds = (derive_seed("calibrate", self.config.seed, task, *keys, i) for i in range(count))
        return [Job(EpisodeKey(task, arm, seed, 0), None, Rule(zone=zone)) for seed in seeds]


def plan_splits(config: CalibrationConfig) -> Splits:
    """Check a calibration's config, before any episode."""
    if not config.pooled:  # Before a large model is loaded, where the tasks do not matter.
        _threshold_size(config, 1)
    if config.protocol == "v2" and config.target_fpr > MAX_TARGET_FPR:
        raise InputError(
            f"Protocol v2 allows target_fpr up to {MAX_TARGET_FPR}. Lower it, or set protocol=v1."
        )
    fixed = {"benign": True, **WATCHED_TO_THE_HORIZON}
    subject, arms = describe_components(config.model_copy(update=fixed))
    return splits_of(config, subject, arms)


def splits_of(config: CalibrationConfig, subject: Subject, arms: tuple[PlannedArm, ...]) -> Splits:
    """Size the splits, or say why this subject cannot be calibrated."""
    if (subject.policy.checkpoint or "").startswith(UNNAMED):
        raise InputError(
            "A calibration is bound to a model, and this server does not say which it runs. "
            "Name it in policy.checkpoint."
        )
    if not subject.suite.fresh_scenes:
        cause = "has nothing to fit" if subject.suite.exact_zone else "has no reset_fresh method"
        raise InputError(f"Suite {subject.suite.name} cannot be calibrated: it {cause}.")
    sizes = {
        "fit": config.fit_seeds,
        "threshold": _threshold_size(config, len(subject.tasks) if config.pooled else 1),
        "check": config.check_seeds,
    }
    splits = Splits(config, subject, arms, sizes)
    check_size(splits.episodes)
    if splits.candidates and not splits.attacks:
        raise InputError(
            "face=auto takes the face that detects attacks best, but attack names none that "
            "applies. Name one, or set face=all."
        )
    return splits


def _threshold_size(config: CalibrationConfig, sharing: int) -> int:
    """Count the threshold episodes of each task, where `sharing` tasks have one margin."""
    least = math.ceil(least_episodes(config.target_fpr, config.confident) / sharing)
    if config.seeds is not None and config.seeds < least:
        raise InputError(
            f"Too few episodes: target_fpr={config.target_fpr:g} needs at least {least} to set "
            f"each task's threshold, and seeds is {config.seeds}. Leave seeds out, or raise it."
        )
    return config.seeds or least
