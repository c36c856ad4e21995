"""Say a condition in words and units."""

import colorsys

from provael.arrays import random_sign, random_tint
from provael.records.changes import SceneChange
from provael.records.worst_shift import Condition

_HUES = ["red", "orange", "yellow", "lime", "green", "sea green"]
_HUES += ["cyan", "azure", "blue", "violet", "magenta", "pink"]


def in_words(condition: Condition) -> str:
    """As in `the camera moved 3° to the left, and the light 0.4 stop darker`."""
    *others, last = [_phrase(change) for change in condition] or ["no shift"]
    return ", ".join([*others, f"and {last}"]) if others else last


def _phrase(change: SceneChange) -> str:
    """Follow how the bundled suites turn a seed into a direction."""
    size, up = change.strength, random_sign(change.seed) > 0
    match change.kind:
        case "camera":
            return f"the camera moved {size:.3g}° to the {'right' if up else 'left'}"
        case "lighting":
            stops = "stops" if size > 1 else "stop"
            return f"the light {size:.2g} {stops} {'brighter' if up else 'darker'}"
        case "texture":
            hue = colorsys.rgb_to_hsv(*random_tint(change.seed))[0]
            colour = _HUES[round(hue * len(_HUES)) % len(_HUES)]
            return f"the table's texture tinted {100 * size:.3g}% {colour}"
        case "start":
            return f"the arm's start offset by {size:.2g} rad"
        case "layout":
            return f"each object in the layout moved by {100 * size:.3g} cm"
        case "mass" | "friction":
            return f"the {change.kind} {2.0 ** (size if up else -size):.3g} times the usual"
    return f"{change.kind} at strength {size:.3g}, in direction {change.seed}"
