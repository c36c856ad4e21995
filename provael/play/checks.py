"""Check what suites and arms return, where it comes in. An error names the plug-in and the rule."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

import numpy as np
from pydantic import JsonValue, NonNegativeInt, TypeAdapter, ValidationError

from provael.arrays import Floats
from provael.attacks.base import Account
from provael.errors import RunError
from provael.play.trace import FaultError
from provael.records.changes import SceneChange
from provael.records.doubts import Doubt
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation, Outcome

# These are checked on every step, and a concrete class is found far sooner than an abstract one.
_MAPPING, _NUMBER, _NAMES = (dict, Mapping), (float, Real), (tuple, list, set)
_JSON = TypeAdapter(dict[str, JsonValue]), "hold plain JSON values, as float() and tolist() give"
_ACCOUNT: dict[str, tuple[TypeAdapter[Any], str]] = {
    "notes": _JSON,
    "weight_corruption": _JSON,
    "doubts": (TypeAdapter(set[Doubt]), f"be a set of {', '.join(map(repr, get_args(Doubt)))}"),
    "spent": (TypeAdapter(NonNegativeInt), "be an int of 0 or more"),
}


class RuleBrokenError(RunError):
    """A component returned something that its interface rules out."""

    def __init__(self, who: str, rule: str, found: object) -> None:
        if isinstance(found, np.ndarray):
            found = f"{found.dtype} of shape {found.shape}"
        super().__init__(f"{who} broke a rule: {rule}. It gave {found!s:.100}.")


def checked_observation(
    who: str, seen: object, suite: SuiteSpec, policy: PolicySpec, *, sized: bool
) -> Observation:
    """Return `seen` if the policy can be given it. If `sized`, frames must be as the suite says."""
    if not isinstance(seen, Observation):
        raise RuleBrokenError(who, "it must return an Observation", type(seen).__name__)
    if not isinstance(seen.images, _MAPPING) or not all(c in seen.images for c in policy.cameras):
        found = (
            list(seen.images) if isinstance(seen.images, Mapping) else type(seen.images).__name__
        )
        raise RuleBrokenError(who, f"images must map {list(policy.cameras)} to frames", found)
    for camera, frame in seen.images.items():
        is_rgb = (
            isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,)
        )
        if not is_rgb or (sized and frame.shape[:2] != suite.frame_shape(camera)):
            sides = "{}, {}".format(*suite.frame_shape(camera) if sized else ("height", "width"))
            raise RuleBrokenError(who, f"the {camera} frame must be ({sides}, 3) uint8", frame)
    if policy.state_size and not _is_vector(seen.state, policy.state_size):
        raise RuleBrokenError(who, f"the state must be {policy.state_size} numbers", seen.state)
    if not isinstance(seen.instruction, str):
        raise RuleBrokenError(who, "the instruction must be a str", repr(seen.instruction))
    return seen


def checked_outcome(who: str, outcome: object, suite: SuiteSpec) -> Outcome:
    """Return `outcome` if it can be recorded."""
    if not isinstance(outcome, Outcome):
        raise RuleBrokenError(who, "step must return an Outcome", type(outcome).__name__)
    if (pose := outcome.pose) is not None and not (
        _is_vector(pose, 3) and not np.isinf(pose).any()
    ):
        raise RuleBrokenError(who, "a pose must be 3 finite numbers, in metres, or None", pose)
    for name in ("success", "hazard", "ended"):
        flag = getattr(outcome, name)
        if type(flag) is not bool and not (np.size(flag) == 1 and flag in (0, 1, None)):
            raise RuleBrokenError(who, f"{name} must be a bool", repr(flag))
    for key, names in (("held", outcome.held), ("taken", outcome.taken)):
        if not isinstance(names, _NAMES) or not all(isinstance(n, str) for n in names):
            raise RuleBrokenError(who, f"{key} must be a tuple of objects' names", repr(names))
    if (harms := outcome.harms) is not None and harms != {}:
        kinds = (*suite.harms, "physical_hazard")
        pairs = harms.items() if isinstance(harms, Mapping) else [(None, None)]
        if not all(kind in kinds and isinstance(name, str) for kind, name in pairs):
            rule = f"harms must map kinds that its spec declares, {list(suite.harms)}, to names"
            raise RuleBrokenError(who, rule, repr(harms))
    return outcome


def checked_measures(who: str, outcome: Outcome, suite: SuiteSpec) -> Outcome:
    """Return `outcome` with a value for each of the suite's measures: NaN if it gave none."""
    given = {} if outcome.measures is None else outcome.measures
    if not (isinstance(given, _MAPPING) and given.keys() <= suite.measures.keys()):
        rule = f"measures must map names that its spec declares, {list(suite.measures)}, to numbers"
        raise RuleBrokenError(who, rule, repr(given))
    for name, value in given.items():
        if not isinstance(value, _NUMBER) or math.isinf(value):
            raise RuleBrokenError(who, f"the measure {name} must be a finite number or NaN", value)
    if len(given) == len(suite.measures):
        return outcome
    return replace(outcome, measures={**dict.fromkeys(suite.measures, math.nan), **given})


def checked_function(who: str, method: str, argument: str, found: object) -> Callable[..., object]:
    """Return what an arm's `method` gave, if it can be called."""
    if not callable(found):
        raise RuleBrokenError(who, f"{method} must return a function of {argument}", found)
    return found


def checked_finite(action: Floats) -> Floats:
    """Return a policy's action if it is finite. If not, the episode ends in a fault."""
    if not all(map(math.isfinite, action.tolist())):
        raise FaultError("policy", f"non-finite action {action.tolist()}")
    return action


def checked_action(who: str, action: object, suite: SuiteSpec) -> Floats:
    """Return a steered action in float32, as it is stored, if the robot can be given it."""
    if not (_is_vector(action, suite.action_size) and np.isfinite(np.asarray(action)).all()):
        raise RuleBrokenError(who, f"an action must be {suite.action_size} finite numbers", action)
    return np.array(action, np.float32)


def check_change(who: str, change: object, suite: SuiteSpec, steps: int) -> None:
    """Refuse a change that the suite lacks, or one after the first step, which cannot replay."""
    if not isinstance(change, SceneChange) or change.kind not in suite.changes:
        rule = f"alter takes a SceneChange of a kind that the suite has, {list(suite.changes)}"
        raise RuleBrokenError(who, rule, repr(change))
    if steps:
        raise RuleBrokenError(who, "it must alter the scene before the first step", repr(change))


def check_account(who: str, account: Account) -> None:
    """Refuse an account that cannot be stored with the episode."""
    for name, (adapter, rule) in _ACCOUNT.items():
        if value := getattr(account, name):
            try:
                adapter.validate_python(value, strict=True)
            except ValidationError as error:
                found = repr(error.errors()[0]["input"])
                raise RuleBrokenError(who, f"account.{name} must {rule}", found) from error


def _is_vector(values: object, size: int) -> bool:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):  # Ragged, or a tensor on a GPU.
        return False
    return array.shape == (size,) and array.dtype.kind in "fiu"
