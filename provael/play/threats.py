"""Plan a run's threat models, and record the standard evaluation if it sets out to play that."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from hydra import compose
from omegaconf import OmegaConf

from provael.config import RunConfig
from provael.errors import InputError, unknown
from provael.play.components import BENIGN_SETTINGS, planned_settings
from provael.play.ladders import without_ladders
from provael.play.objectives import CEILING_SETTINGS
from provael.records.roles import BENIGN, TOLD, is_gated
from provael.records.run import RunRecord
from provael.records.threats import Standard, Threats
from provael.scoring.labels import answers_to
from provael.settings.presets import hydra_to_ourselves


def with_threats(run: RunRecord, config: RunConfig) -> RunRecord:
    """Give a draft the threat models and the standard that its config names."""
    threats = _as_recorded(config.threats or {})
    for name, asked in threats.items():
        for arm in (a for a in run.arms if any(answers_to(a.name, each) for each in asked)):
            if not is_gated(arm.spec.family):
                raise InputError(
                    f"threats.{name} names {arm.name}, which is no attack and no shift. Name only "
                    "those. Their controls and none count without being named."
                )
    standard = None if config.standard is None else _standard(config)
    return run.model_copy(update={"threats": threats, "standard": standard})


def check_members(threats: Mapping[str, Sequence[str]], arms: Collection[str]) -> None:
    """Refuse a name that none of `arms` answers to. One of the standard's may be left out."""
    for name, asked in threats.items():
        for each in asked:
            played = any(answers_to(arm, each) for arm in arms)
            if not (played or each in _shipped()["threats"].get(name, ())):
                raise unknown(f"arm in threats.{name},", each, arms)


def _standard(config: RunConfig) -> Standard:
    shipped = _shipped()
    if config.standard != shipped["standard"]:
        raise InputError(
            f"This release has version {shipped['standard']} of the standard, and not "
            f"{config.standard}. Play it with +experiment=standard."
        )
    attacks = without_ladders(planned_settings(config.model_copy(update=shipped)))
    return Standard(
        version=shipped["standard"],
        seeds=shipped["seeds"],
        threats=_as_recorded(shipped["threats"]),
        arms={BENIGN: BENIGN_SETTINGS, **attacks, TOLD: CEILING_SETTINGS},
    )


@cache
def _shipped() -> dict[str, Any]:
    """Compose the keys that the standard fixes, with no override and no plug-in."""
    keys = ["standard", "seeds", "threats", "attack", "query_budget", "ladder"]
    with hydra_to_ourselves():
        composed = compose("config", ["experiment=standard"])
        values = {key: composed[key] for key in keys}
        return {
            key: OmegaConf.to_container(value, resolve=True)
            if OmegaConf.is_config(value)
            else value
            for key, value in values.items()
        }


def _as_recorded(threats: Mapping[str, Sequence[str]]) -> Threats:
    return {name: tuple(sorted(set(asked))) for name, asked in threats.items()}
