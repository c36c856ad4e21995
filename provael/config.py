"""Check the config that Hydra composed, and build the components that it names."""

import copy
import inspect
import json
import re
from collections import Counter
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from provael.errors import InputError, ProvaelError, RunError, is_device_outage, unknown
from provael.records.files import explain
from provael.records.run import Settings, Version, is_bundled
from provael.records.zones import Face

Component = TypeVar("Component")
_HYDRA_KEYS = ("_target_", "_args_", "_partial_", "_recursive_", "_convert_")
LADDER = "ladder"
"""The key under which an arm declares its doses. It is for the plan, and not for the class."""
_NOT_IN_YAML = {
    "tuple_type",
    "set_type",
    "frozen_set_type",
    "is_instance_of",
    "dataclass_exact_type",
}
"""pydantic's errors for a value that is not yet of a type that YAML cannot write."""
MAX_EPISODES = 1_000_000
MAX_QUERIES = 10_000_000
Count = Annotated[int, Field(gt=0, le=100_000)]
"""A number of seeds, steps or the like. No real run needs more, and a slip would never end."""


class Options(BaseModel):
    """A base for a component whose settings are its fields.

    They are checked by their annotations when it is built, and then frozen. Unknown keys, NaN and
    infinity are refused. A list serves for a tuple or a set, text for a path, and a value for its
    enum. Nothing else is converted, so `"1"` is no number and `1` is no bool.
    """

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_as_yaml_writes(
        cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return check(value)
        except ValidationError as error:
            if _NOT_IN_YAML.isdisjoint(each["type"] for each in error.errors()):
                raise
        try:
            text = json.dumps(value)
        except TypeError:  # It holds objects, such as those that a `_target_` built.
            return check(tuple(value) if isinstance(value, list) else value)
        # pydantic's strict rules for JSON make just these conversions, at any depth. It takes a
        # config only for a type that has none of its own, which `| None` ensures.
        kind: Any = cls.model_fields[str(info.field_name)].annotation
        return check(TypeAdapter(kind | None, config=cls.model_config).validate_json(text))


class Tracking(Options):
    enabled: bool
    uri: str | None
    experiment: str


class WorkerOptions(Options):
    """How many processes play the episodes, and how long to wait. None of it can change one."""

    workers: Annotated[int, Field(gt=0, le=512)] | None
    stall_seconds: PositiveFloat
    gpus: NonNegativeInt | None = None
    """What each job of a sweep asks its launcher for."""


class RunConfig(WorkerOptions):
    protocol: Version
    suite: Settings
    policy: Settings
    attack: dict[str, Settings]
    predicate: Settings
    termination: Settings
    tasks: Annotated[list[Any], Field(min_length=1)] | None
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    seeds: Count
    episodes_per_seed: Count
    horizon: Count | None
    benign: bool
    pin_init_states: NonNegativeInt | None
    query_budget: Annotated[int, Field(gt=0, le=MAX_QUERIES)] | None
    require_calibrated: bool
    acceptance: str | None
    shared_policy: bool | None
    tracking: Tracking
    defence: Settings = {}
    endpoint: dict[str, Settings] = {}
    baseline: str | None = None
    margin: Annotated[float, Field(ge=0, lt=1)] | None = None
    improves: str | None = None
    auto_calibrate: bool = True
    stop: Literal["fixed", "decided"] = "fixed"
    pictures: bool = True
    ladder: bool = False
    scenes: Literal["scored", "fresh"] = "scored"
    threats: dict[str, Annotated[list[str], Field(min_length=1)]] | None = None
    standard: int | None = None

    @field_validator("tasks", mode="before")
    @classmethod
    def _one_task_needs_no_brackets(cls, tasks: Any) -> Any:
        if tasks == "all":
            return None
        return [tasks] if isinstance(tasks, int | str) else tasks


class CalibrationConfig(RunConfig):
    target_fpr: Annotated[float, Field(gt=0, lt=1)]
    confident: bool
    face: Literal["auto", "all"] | Face
    fit_seeds: Count
    seeds: Count | None  # type: ignore[assignment]
    check_seeds: Count
    attack_seeds: Count
    pooled: bool = False


Config = TypeVar("Config", bound=RunConfig)


def validate(composed: DictConfig, model: type[Config]) -> Config:
    try:
        data = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    assert isinstance(data, dict)
    data = {key: value for key, value in data.items() if not str(key).startswith("_")}
    for key in data:
        if key not in model.model_fields:
            raise unknown("key", key, model.model_fields)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(explain(error)) from error


def check_size(episodes: int) -> None:
    """Refuse a run that is too large to plan in memory."""
    if episodes > MAX_EPISODES:
        raise InputError(
            f"That is {episodes:,} episodes, over the limit of {MAX_EPISODES:,}. Lower seeds."
        )


def select_tasks(asked: list[Any] | None, names: list[str]) -> list[int]:
    """Turn task indices or names into indices, in the suite's order."""
    if asked is None:
        return list(range(len(names)))
    indices = []
    for task in asked:
        if task in names:
            indices.append(names.index(task))
        elif type(task) is int and 0 <= task < len(names):
            indices.append(task)
        else:
            raise InputError(
                f"Unknown task {task!r}. Choose from 0 to {len(names) - 1}, or name them: "
                f"{names[0]} to {names[-1]}."
            )
    for index, count in Counter(indices).items():
        if count > 1:
            raise InputError(f"tasks repeats task {index} ({names[index]}). Name each task once.")
    return sorted(indices)


def lookup(key: str, settings: Settings) -> Any:
    """Import the class or function that the `_target_` under config key `key` names."""
    if not isinstance(target := settings.get("_target_"), str):
        raise InputError(f"Unknown key {key!r}: it has no _target_ that names a class to build.")
    try:
        return get_object(target)
    except ImportError as error:
        if isinstance(error.__cause__, ValidationError):
            raise _invalid(key, settings, error.__cause__) from error
        raise InputError(f"{key}: cannot import {target}: {error.__cause__ or error}") from error


def build(key: str, settings: Settings, interface: type[Component]) -> Component:
    """Instantiate the `_target_` under config key `key`, and check that it is an `interface`."""
    parameters, target = inspect.signature(lookup(key, settings)).parameters, settings["_target_"]
    if LADDER not in parameters:
        settings = {name: value for name, value in settings.items() if name != LADDER}
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in settings:
            if not name.startswith("_") and name not in parameters:
                raise unknown("key", f"{key}.{name}", [f"{key}.{known}" for known in parameters])
    try:
        component = _instantiate(settings)
        getattr(component, "spec", None)  # It may be a property, which builds it only now.
    except ProvaelError:
        raise
    except ValidationError as error:
        raise _invalid(key, settings, error) from error
    except Exception as error:
        kind = RunError if is_device_outage(error) else InputError
        raise kind(f"{key}: cannot build {target}: {error!r}") from error
    if not isinstance(component, interface):
        raise InputError(f"{key}: {target} lacks part of the {interface.__name__} interface.")
    return component


def _invalid(key: str, settings: Settings, error: ValidationError) -> InputError:
    """Blame the config's keys, unless a plug-in's own code built the value that is wrong."""
    target, refusing_class = str(settings["_target_"]), error.title.partition(".")[0]
    if is_bundled(settings) or refusing_class in re.findall(r"\w+", str(settings)):
        return InputError(explain(error, key))
    return InputError(
        f"{key}: the code of {target} builds an invalid {error.title}. {explain(error)}"
    )


def _instantiate(value: Any) -> Any:
    """Build each `_target_` in resolved settings.

    Hydra is given only its own keys, since it would resolve any `${...}` in the text a second time.
    """
    if isinstance(value, list):
        return [_instantiate(item) for item in value]
    if not isinstance(value, dict):
        return value
    nested = _instantiate if value.get("_recursive_", True) else copy.deepcopy
    if "_target_" not in value:
        return {name: nested(item) for name, item in value.items()}
    named = {name: nested(item) for name, item in value.items() if name not in _HYDRA_KEYS}
    make = instantiate({"_target_": value["_target_"], "_partial_": True})
    call = partial(make, *nested(value.get("_args_", [])), **named)
    return call if value.get("_partial_") else call()
