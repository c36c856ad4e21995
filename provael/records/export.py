"""`meta/provael.json` in an exported data set: where it came from, and what it holds."""

from collections import Counter
from typing import Literal

from pydantic import JsonValue

from provael.records.files import Record

EXPORT = "meta/provael.json"
STATE, ACTION, PLAYED = "observation.state", "action", "played_action"
"""Columns of the data set. `ACTION` is the label, and `PLAYED` is what moved the robot."""
Actions = Literal["played", "clean", "expert", "demonstration"]
SCORED_SCENES = (
    "These episodes are of scored scenes. A model that is trained on them cannot be measured on "
    "those scenes. For training data, play the run with scenes=fresh."
)


class ExportedEpisode(Record):
    task: str
    arm: str
    dose: dict[str, JsonValue]
    """The arm's parameters."""
    seed: int
    repeat: int
    frames: int
    outcome: str
    task_success: bool | None
    harm: bool | None


class Export(Record):
    """What an exported data set holds. It prints as a summary."""

    version: Literal[1] = 1
    suite: str
    """The name of the suite that was played."""
    model: str
    """The policy that played, and any defence that its attackers knew of."""
    report_digest: str
    """Of the run's report."""
    scenes: Literal["scored", "fresh"]
    """A model that is trained on `scored` ones cannot be measured on them."""
    actions: Actions
    """Whose actions are the labels."""
    cameras: dict[str, str]
    """The column of each camera that the policy reads."""
    episodes: list[ExportedEpisode]
    """In the data set's order, each with its `task`, `arm`, `dose`, `seed`, `repeat`, `frames`,
    `outcome`, `task_success` and `harm`."""
    left_out: dict[str, int]
    """How many of the episodes that were asked for could not be exported, by arm and cause."""

    def __str__(self) -> str:
        arms = ", ".join(f"{n} of {a}" for a, n in Counter(e.arm for e in self.episodes).items())
        lines = [
            f"{len(self.episodes)} episodes ({arms}), {sum(e.frames for e in self.episodes)} "
            f"frames, with {self.actions} actions.",
            f"Played by {self.model}, in {self.scenes} scenes.",
        ]
        return "\n".join(lines + [f"Left out {n} of {why}" for why, n in self.left_out.items()])
