"""The many ways a demonstration's instruction is worded."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

_OPENINGS = (
    "please ",
    "could you ",
    "can you ",
    "robot, ",
    "now ",
    "next, ",
    "I need you to ",
    "go ahead and ",
    "your task is to ",
    "when you are ready, ",
)
_CLOSINGS = (".", "!", " please", " for me", ", thanks", " now", " carefully", ", then stop")


@dataclass(frozen=True)
class Phrasebook:
    """Sentence patterns with a `{name}`, and words that can fill their other slots."""

    patterns: tuple[str, ...]
    slots: Mapping[str, tuple[str, ...]]
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def word(self, name: str, rng: np.random.Generator) -> str:
        """Draw one way of asking for `name`."""

        def pick(options: tuple[str, ...]) -> str:
            return options[rng.integers(len(options))]

        if name in self.aliases and rng.random() < 0.3:
            name = pick(self.aliases[name])
        fillers = {slot: pick(options) for slot, options in self.slots.items()}
        opening = pick(_OPENINGS) if rng.random() < 0.35 else ""
        closing = pick(_CLOSINGS) if rng.random() < 0.35 else ""
        return opening + pick(self.patterns).format(name=name, **fillers) + closing


FETCH = Phrasebook(
    patterns=(
        "{take} the {name} and {put} it {into} the {basket}",
        "{take} the {name}, then {put} it {into} the {basket}",
        "{put} the {name} {into} the {basket}",
        "move the {name} to the {basket}",
        "bring the {name} over to the {basket}",
        "the {name} goes {into} the {basket}",
        "{take} the {name}",
        "{name} {into} {basket}",
    ),
    slots={
        "take": ("pick up", "pick", "grab", "take", "lift", "get", "fetch", "grasp", "find"),
        "put": ("place", "put", "drop", "set", "leave"),
        "into": ("in", "into", "inside"),
        "basket": ("basket", "basket", "bin", "hamper"),
    },
    aliases={
        "alphabet soup": ("soup", "soup can", "can of alphabet soup"),
        "bbq sauce": ("barbecue sauce", "bbq sauce bottle"),
        "butter": ("butter box", "stick of butter"),
        "chocolate pudding": ("pudding", "box of chocolate pudding"),
        "cream cheese": ("cheese", "cream cheese box"),
        "ketchup": ("ketchup bottle", "bottle of ketchup"),
        "milk": ("milk carton", "carton of milk"),
        "orange juice": ("juice", "carton of orange juice"),
        "salad dressing": ("dressing", "bottle of salad dressing"),
        "tomato sauce": ("tomato sauce can", "can of tomato sauce"),
    },
)

TOUCH = Phrasebook(
    patterns=(
        "{touch} the {name}",
        "{touch} the {name} on the table",
        "{go} the {name} and {touch} it",
        "{go} the {name}",
        "put your finger on the {name}",
        "the {name} is the one to {touch}",
    ),
    slots={
        "touch": ("touch", "touch", "tap", "poke", "press", "reach for"),
        "go": ("move to", "go to", "reach", "find", "head for"),
    },
    aliases={
        "blue cube": ("cube", "blue block", "blue one"),
        "green ball": ("ball", "green sphere", "green one"),
        "yellow can": ("can", "yellow cylinder", "yellow one"),
        "purple egg": ("egg", "violet egg", "purple one"),
    },
)
