"""Score stored rollouts under another protocol or another zone than they were played with."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provael.config import build
from provael.errors import InputError
from provael.predicates import Predicate
from provael.predicates.boxes import DefaultBox, NoZone, UserBox
from provael.predicates.calibrated import Calibrated
from provael.records.conditions import check_calibrated, check_design
from provael.records.episode import Episode
from provael.records.run import NO_ZONE, Design, PlannedArm, Settings, Version
from provael.records.typed import load_mapping


@dataclass(frozen=True)
class Rescoring:
    """How to score stored episodes. What is None stays as the run had it."""

    protocol: Version | None = None
    predicate: Settings | None = None
    names: dict[str, str] = field(default_factory=dict)
    """New names for some arms."""

    def relabel(self, episode: Episode) -> Episode:
        name = self.names.get(episode.arm)
        return episode.model_copy(update={"arm": name}) if name else episode

    def view(self, design: Design, source: Path) -> Design:
        """Return the design to score by, or refuse if the episodes of `source` cannot serve it."""
        self._check_protocol(design.protocol, source)
        changes: dict[str, Any] = {"protocol": self.protocol or design.protocol}
        changes["arms"] = tuple(map(self._relabel_arm, design.arms))
        if self.predicate is not None:
            if not design.fixed_horizon:
                raise InputError(
                    f"Cannot score {source} under another zone: its episodes stopped at the first "
                    "exit from their own. Play them with termination=fixed_horizon."
                )
            forbidden = design.settings["predicate"].get("forbidden_objects", [])
            settings = {"forbidden_objects": forbidden} | self.predicate
            settings = self.predicate if settings["_target_"] == NO_ZONE else settings
            changes["rules"] = build("predicate", settings, Predicate).rules(design)
            check_calibrated(changes["rules"])
            settings.pop("path", None)
            changes["settings"] = design.settings | {"predicate": settings}
        viewed = design.model_copy(update=changes)
        check_design(viewed)
        return viewed

    def check_bare(self, source: Path) -> None:
        """Refuse what a bare v1 report cannot answer."""
        self._check_protocol("v1", source)
        if self.predicate is not None:
            raise InputError(
                f"Cannot score {source} under another zone: a v1 report ends each episode at its "
                "first event. Name the folder of a run with termination=fixed_horizon."
            )

    def _relabel_arm(self, arm: PlannedArm) -> PlannedArm:
        control = self.names.get(arm.spec.control or "", arm.spec.control)
        spec = arm.spec.model_copy(update={"control": control})
        return arm.model_copy(update={"name": self.names.get(arm.name, arm.name), "spec": spec})

    def _check_protocol(self, stored: Version, source: Path) -> None:
        if (stored, self.protocol) == ("v1", "v2"):
            raise InputError(
                f"{source} holds v1 data, from which no v2 report can be made: v2's conditions "
                "were not enforced when it was played. Play it again with protocol=v2."
            )


def predicate_settings(name: str) -> Settings:
    """Read `--predicate`: `none`, `default_box`, a file with a box's corners, or a calibration."""
    if not name.strip():
        raise InputError("The predicate is empty. Name a file, or default_box.")
    path = Path(name).expanduser()
    if name == "default_box" and not path.exists():
        return _target(DefaultBox)
    if name == "none" and not path.exists():
        return _target(NoZone)
    if not path.is_dir():
        content = load_mapping(path, "A zone is a calibration, or a box's low and high corners.")
        if "_target_" in content:
            return content
        if content.keys() & {"low", "high"}:
            return _target(UserBox) | content
    return _target(Calibrated) | {"path": name}


def _target(kind: type) -> Settings:
    return {"_target_": f"{kind.__module__}.{kind.__name__}"}
