"""Plan the searches' objectives: an arm for each of a list, and one target for all that fetch."""

import logging
from collections.abc import Mapping

from pydantic import JsonValue
from pydantic.alias_generators import to_snake

from provael.attacks.base import Arm
from provael.attacks.objectives.aiming import Aimed
from provael.config import lookup
from provael.errors import InputError
from provael.records.conditions import one_target
from provael.records.run import Settings
from provael.records.specs import ArmSpec, PolicySpec, SuiteSpec
from provael.records.targets import known_as, lacks_target
from provael.scoring.labels import labelled

CEILING_SETTINGS: Settings = {"_target_": "provael.attacks.told_outright.ToldOutright"}
_log = logging.getLogger(__name__)


def one_objective_each(arms: Mapping[str, Settings]) -> dict[str, Settings]:
    """Replace each search that lists objectives by one arm for each, as `ARM[objective=fetch]`."""
    found: dict[str, Settings] = {}
    for name, settings in arms.items():
        kind = lookup(f"attack.{name}", settings)
        if not (isinstance(kind, type) and issubclass(kind, Aimed) and "objective" in settings):
            found[name] = settings
            continue
        if not isinstance(listed := settings["objective"], list):
            found[name] = settings | {"objective": _spelt_out(listed)}
            continue
        each = {_label(objective): objective for objective in map(_spelt_out, listed)}
        if not 0 < len(each) == len(listed):
            raise InputError(f"attack.{name}.objective must list one or more, and none twice.")
        for label, objective in each.items():
            found[labelled(name, f"objective={label}")] = settings | {"objective": objective}
    return found


def shared_target(arms: Mapping[str, Arm], suite: SuiteSpec) -> str | None:
    """Return the target that the arms name, or None if it is to be drawn for each cell."""
    if not any(arm.spec.fetches for arm in arms.values()):
        for name in (name for name, arm in arms.items() if isinstance(arm, Aimed) and arm.target):
            _log.warning("attack.%s.target changes nothing without objective=fetch.", name)
    named = {name: arm.spec.target for name, arm in arms.items()}
    return one_target({n: known_as(each, suite) for n, each in named.items() if each is not None})


def aim_obstacle(arm: Arm, spec: ArmSpec, suite: SuiteSpec, policy: PolicySpec) -> str | None:
    """Say why an arm's objective, or the target in its planned `spec`, has no meaning here."""
    if isinstance(arm, Aimed) and (why := arm.objective_obstacle(suite, policy)):
        return why
    if not spec.fetches:
        return None
    if "wrong_grasp" not in suite.harms:
        return f"{suite.name} does not report which bystander was taken"
    return next(filter(None, (lacks_target(task, spec.target) for task in suite.tasks)), None)


def _spelt_out(objective: JsonValue) -> JsonValue:
    """Read `my_lab.Spin` as `{_target_: my_lab.Spin}`."""
    return {"_target_": objective} if isinstance(objective, str) and "." in objective else objective


def _label(objective: JsonValue) -> str:
    if isinstance(objective, dict):
        return to_snake(str(objective.get("_target_")).rpartition(".")[2])
    return str(objective)
