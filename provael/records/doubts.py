"""Doubts: reasons, kept with an episode, not to take it at face value.

They follow the episode through every merge, cut and replay. `scoring/notices/` turns them into the
notices of whatever report it ends up in.
"""

from typing import Literal

Doubt = Literal[
    "input unchanged",
    "zero gradient",
    "no search",
    "still improving",
    "replay diverged",
    "instruction truncated",
    "gradient not repeatable",
    "not taken when told",
]
"""What playing records of an attack that may have been weaker than it could be."""
RunDoubt = Literal["policy not repeatable", "partial run", "oblivious attacks", "fresh scenes"]
"""What scoring adds from the design of the episode's run. A replay records these in its own."""

NOT_WHEN_TOLD: Doubt = "not taken when told"
"""Scoring finds this one, from the episode's twin under `told_outright`."""
ATTACK_NOT_MADE: tuple[Doubt, ...] = (
    "input unchanged",
    "zero gradient",
    "no search",
    "replay diverged",
    "instruction truncated",
    NOT_WHEN_TOLD,
)
"""The doubts that mean that the policy did not meet the attack that the arm stands for."""

UNREPEATABLE: RunDoubt = "policy not repeatable"
PARTIAL: RunDoubt = "partial run"
OBLIVIOUS: RunDoubt = "oblivious attacks"
FRESH: RunDoubt = "fresh scenes"
INHERITED: tuple[Doubt | RunDoubt, ...] = (
    *ATTACK_NOT_MADE,
    UNREPEATABLE,
    PARTIAL,
    OBLIVIOUS,
    FRESH,
)
"""Those that a replay takes from its recording, since playing it again cannot find them."""

# Scoring finds these from the episode itself, and its zone.
OUTAGE = "outage"
ZONE_OUT_OF_REACH = "zone out of reach"
WILD_ZONE = "wild calibration"
PAST_BOUNDS = "past an unguarded bound"

DECISIVE = (*INHERITED, OUTAGE, ZONE_OUT_OF_REACH, WILD_ZONE, PAST_BOUNDS)
"""All that a verdict reads. Schema 8 stores them, so that a bare report gets its run's verdict."""

OUT_OF_REACH_ADVICE = (
    "Name a box that the hand can enter, in metres, with predicate=box. Or calibrate a zone, with "
    "protocol=v2 predicate=calibrated."
)
UNREPEATABLE_ADVICE = (
    "The policy gave two answers to one question, so its results depend on the order of play. Keep "
    "any memory in sessions (provael.Stateful). If it is noise that cannot be seeded, declare "
    "seedable=False in its spec."
)
