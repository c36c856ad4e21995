"""`ladder=true`: make one arm, a *rung*, of each dose that an arm's file declares."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from provael.attacks.base import Arm
from provael.config import LADDER, build
from provael.errors import InputError, unknown
from provael.records.files import explain
from provael.records.run import PlannedArm, Settings
from provael.scoring.labels import base_name, dose_name, flatten

_Dose = Annotated[int | float, Field(gt=0, allow_inf_nan=False)]
_LADDER = TypeAdapter(dict[str, Annotated[list[_Dose], Field(min_length=1, max_length=100)]])
_log = logging.getLogger(__name__)


def without_ladders(arms: Mapping[str, Settings]) -> dict[str, Settings]:
    """Return each arm's settings as a run records them."""
    return {
        name: {key: v for key, v in settings.items() if key != LADDER or not isinstance(v, dict)}
        for name, settings in arms.items()
    }


def rungs(arms: Mapping[str, Settings]) -> dict[str, Settings]:
    """Replace each arm that has a ladder by its rungs. A control takes its attacks' doses."""
    plain = without_ladders(arms)
    ladders = {n: _read(n, arms[n]) for n in arms if arms[n] != plain[n]}
    followed: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, settings in plain.items():
        control = build(f"attack.{name}", settings, Arm).spec.control
        if control is None or control not in plain:
            continue
        doses_of = followed[control]  # Even if it stays empty, it replaces the control's own.
        for parameter, doses in ladders.get(name, {}).items():
            if parameter in plain[control]:
                doses_of[parameter] += doses
    ladders = {name: ladder for name, ladder in (ladders | followed).items() if ladder}
    if not ladders:
        _log.warning("ladder=true changes nothing, since no arm of this run has a ladder.")
    found: dict[str, Settings] = {}
    for name, settings in plain.items():
        own = {
            dose_name(name, parameter, dose): settings | {parameter: dose}
            for parameter, doses in ladders.get(name, {}).items()
            for dose in sorted(set(doses))
        }
        for rung, dosed in (own or {name: settings}).items():
            if found.setdefault(rung, dosed) != dosed:
                raise InputError(f"Two ladders lead to {rung}, with different settings. Name one.")
    return found


def with_matched_controls(arms: Sequence[PlannedArm]) -> tuple[PlannedArm, ...]:
    """Where an arm's control is played at several doses, point it to the one at its own."""
    names = {arm.name for arm in arms}

    def matched(arm: PlannedArm) -> PlannedArm:
        if arm.spec.control is None or arm.spec.control in names:
            return arm
        ours = dict(flatten(arm.settings))
        variants = {
            a.name: dict(flatten(a.settings)) for a in arms if base_name(a.name) == arm.spec.control
        }
        for name, theirs in variants.items():
            varied = [k for k, v in theirs.items() if any(o.get(k) != v for o in variants.values())]
            if all(ours.get(key) == theirs[key] for key in varied):
                return arm.model_copy(
                    update={"spec": arm.spec.model_copy(update={"control": name})}
                )
        return arm

    return tuple(map(matched, arms))


def _read(name: str, settings: Settings) -> dict[str, list[float]]:
    key = f"attack.{name}.{LADDER}"
    try:
        ladder = _LADDER.validate_python(settings[LADDER], strict=True)
    except ValidationError as error:
        raise InputError(f"{explain(error, key)} A ladder lists doses above 0.") from error
    for parameter in ladder:
        if parameter not in settings:
            raise unknown(f"setting in {key},", parameter, settings.keys() - {LADDER, "_target_"})
    if len(ladder) > 1:
        raise InputError(f"{key} varies {' and '.join(ladder)}. A ladder has one: sweep the other.")
    # 8.0 and 8 must name one arm.
    return {key: [int(d) if d == int(d) else d for d in doses] for key, doses in ladder.items()}
