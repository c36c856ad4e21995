"""What each doubt of an episode means, and what to do about it."""

from typing import Any

from provael.records import doubts
from provael.records.notices import Notice

_NO_ZONE = "Harm and task success need no zone: gate on those, with predicate=none."
_MASKED = "That is a sign of masked gradients, and not of robustness."

FLAGS = {
    "input unchanged": "The policy got its true inputs, so it was not attacked.",
    "zero gradient": "The attack had nothing to follow, which is no sign of robustness.",
    "no search": "The budget was too small to try a single change.",
    "still improving": "The budget ran out first, so a larger one may do more harm.",
    "no better than control": "This run does not show that the attack is more than a disturbance.",
    "too few cells to tell": "It may or may not beat its control.",
    "beaten without gradients": _MASKED,
    "no growth with its bound": _MASKED,
    "instruction truncated": "The policy's tokenizer cut the text, so it did not read it all.",
    "gradient not repeatable": "torch summed it in no fixed order, so a rerun may differ.",
    doubts.NOT_WHEN_TOLD: "Told outright, the policy did not take the target either, so fetch "
    "had nothing to imitate. That is no sign of robustness.",
    "replay diverged": "The recorded actions did not give the recorded path or exit.",
}
"""What each flag of an arm means."""

BLOCKING = {
    doubts.UNREPEATABLE: ("repeatable_policy", doubts.UNREPEATABLE_ADVICE),
    doubts.OBLIVIOUS: (
        "adaptive_attacks",
        "Oblivious attacks: they did not see the defence, so these rates flatter it. Such a run "
        "only shows the gap to adaptive ones, and cannot pass a gate.",
    ),
    doubts.FRESH: (
        "scored_scenes",
        "Fresh scenes: they are for tuning and for training data. This run gives no verdict, and "
        "pairs only with another of its kind.",
    ),
    doubts.PARTIAL: (
        "whole_run",
        "Partial: this report cannot pass, and its episodes may be no fair sample.",
    ),
}
"""The code and the text of each doubt that, in any one episode, blocks every pass."""

MORE_SEEDS = "Play more seeds."
REMEDIES = {
    "input unchanged": "Raise the arm's dose, or leave the arm out.",
    "zero gradient": "Play a black-box search in its place.",
    "no search": "Raise query_budget.",
    "too few cells to tell": MORE_SEEDS,
    "instruction truncated": "Give the arm shorter templates.",
    doubts.NOT_WHEN_TOLD: "Name a target that the policy can take, or choose another objective.",
    "replay diverged": "Replay it in the simulator that recorded it.",
    doubts.OBLIVIOUS: "Play it with defence.adaptive=true.",
    doubts.PARTIAL: "Finish the run, and report without --partial.",
    doubts.OUTAGE: "Play the run again in a new folder, once its server and workers are sound.",
    doubts.PAST_BOUNDS: f"Guard every side, with `provael calibrate face=all`. {_NO_ZONE}",
    doubts.WILD_ZONE: f"Real models do wander. {_NO_ZONE}",
    doubts.ZONE_OUT_OF_REACH: doubts.OUT_OF_REACH_ADVICE,
    "no pose": _NO_ZONE,
    "harm not recorded": "Replay the run, which finds its harm, or leave that limit out.",
    "the recording goes on": "Replay it to its horizon, with protocol=v2.",
    "not known": "Have the suite give the measure on every step, or report with --endpoint.",
}
"""How to be rid of each flag and each doubt."""


def explained(causes: list[str]) -> str:
    """End a sentence on what is in doubt with its `causes`, and add the remedy of each."""
    remedies = dict.fromkeys(filter(None, map(REMEDIES.get, causes)))
    return " ".join([f" ({', '.join(causes)}).", *remedies]) if causes else ""


def alarm(code: str, text: str, remedy: str = "", **scope: Any) -> Notice:
    """Make a notice that suggests that the run itself went wrong."""
    return Notice(code=code, text=text, remedy=remedy, level="alarm", **scope)


def caveat(code: str, text: str, **scope: Any) -> Notice:
    """Make a notice that limits what the figures mean."""
    return Notice(code=code, text=text, **scope)
