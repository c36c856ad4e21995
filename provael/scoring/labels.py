"""Name the arms of a sweep or a ladder, which share a name but not their parameters."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from provael.records.run import Design

_FLIPS = re.compile(r"_k\d+$")


def label_arms(designs: Sequence[Design]) -> list[dict[str, str]]:
    """For each design, map its arms that others vary to names such as `patch_hijack[size=0.1]`."""
    variants = defaultdict(list)
    for design in designs:
        for arm in design.arms:
            variants[arm.name].append(dict(flatten(arm.settings)))
    return [
        {
            arm.name: f"{arm.name}[{label}]"
            for arm in design.arms
            if (label := _distinction(dict(flatten(arm.settings)), variants[arm.name]))
        }
        for design in designs
    ]


def as_rungs(designs: Sequence[Design]) -> list[dict[str, str]]:
    """For each design, map its plain arms to the names that they have in another's ladder."""
    rungs = [arm for design in designs for arm in design.arms if arm.name != base_name(arm.name)]
    return [
        {
            arm.name: rung.name
            for arm in design.arms
            for rung in rungs
            if base_name(rung.name) == arm.name and rung.settings == arm.settings
        }
        for design in designs
    ]


def base_name(arm: str) -> str:
    return arm.partition("[")[0]


def dose_name(arm: str, parameter: str, dose: float) -> str:
    """Name an arm at one dose. The protocol's names for bit flips have a place for it."""
    if _FLIPS.search(base := base_name(arm)) and parameter == "flips":
        return _FLIPS.sub(f"_k{dose}", base) + arm.removeprefix(base)
    return labelled(arm, f"{parameter}={dose}")


def labelled(arm: str, label: str) -> str:
    """Add a label such as `size=0.1` to an arm's name, after any that it has."""
    return f"{arm[:-1]},{label}]" if arm.endswith("]") else f"{arm}[{label}]"


def series_name(arm: str) -> str:
    """Return the name that an arm shares with its other doses."""
    return _FLIPS.sub("", base_name(arm))


def answers_to(arm: str, name: str) -> bool:
    """Whether a user who writes `name` means this arm: by its name, its series or some labels."""
    ours, asked = (set(re.split(r"[\[\],]", text)[1:]) - {""} for text in (arm, name))
    return base_name(name) in (base_name(arm), series_name(arm)) and asked <= ours


def is_variant(name: str, base: str, like: str) -> bool:
    """Whether `name` is the arm `base`, with no label that the arm `like` does not share."""
    ours, theirs = (set(arm.partition("[")[2].removesuffix("]").split(",")) for arm in (name, like))
    return base_name(name) == base and ours - {""} <= theirs


def _distinction(one: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> str:
    """Write out the values of `one` that any of `others` does not share."""
    keys = [key for key, value in one.items() if any(o.get(key) != value for o in others)]
    return ",".join(f"{key}={one[key]}" for key in keys)


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
