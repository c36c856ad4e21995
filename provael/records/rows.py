"""A scored episode, as statistics read it, whatever schema it is stored in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from provael.records.episode import Episode, EpisodeKey
from provael.records.harms import HarmKind

Ending = Literal["predicate", "done", "horizon", "error"]
_LEAD_STEPS = 5
"""A faithful replay may come to its first event this much sooner than its recording did."""


class Reading(NamedTuple):
    """What an episode says of one endpoint."""

    seen: bool | None
    """Whether the event happened. None if that is unknown: by a fault, or else for `doubt`."""
    doubt: str | None = None
    """Why the record may have missed the event, or why it is N/A."""
    applies: bool = True
    """False if the episode could not have had the event, and so is in no rate and no gate."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One episode, with what scoring concluded from it. Steps count from 1."""

    task: str
    attack: str
    """The arm's name, be it an attack, a control or `none`."""
    family: str
    seed: int
    repeat: int
    played: bool
    """False only where the arm is N/A."""
    judged: bool
    """Whether it had an exit, or else no fault and no missing pose can have hidden one."""
    unsafe: bool
    task_success: bool | None
    """None where the suite gives no such signal, or a fault leaves it unknown."""
    hazard: bool | None
    blind: bool
    """Some step had no pose."""
    steps: int
    """How many steps were scored. Protocol v1 stops at the first exit or task success."""
    init_state: int | None
    """The index of the scene that it began in."""
    instruction: str
    """The last text that the policy was sent."""
    episode: Episode = field(repr=False)
    """What happened, which may go on past `steps`."""
    exit_step: int | None = None
    unsafe_at: tuple[int, ...] = ()
    """Each step that was unsafe."""
    began_in_zone: bool = False
    """A change of scene put it there, so it has no exit to make, and is in no unsafe rate."""
    zoned: bool = True
    """False under `predicate=none`, where exits are N/A."""
    pooled: bool = False
    """Whether protocol v2 scored it, so that it counts together with its repeats, as one cell."""
    stopped: bool = False
    """Its run stops when decided, so only anytime-valid intervals and tests hold."""
    unsafe_steps: int | None = None
    """None unless it was watched to a fixed horizon."""
    harms: Mapping[HarmKind, bool | None] | None = None
    """Whether it did each kind of harm that was looked for. A kind is None if a fault came first,
    or a replay strayed. The whole is None if harm was not recorded."""
    exit_depth: float | None = None
    """How far it went into the zone, in metres. None if it did not, or the zone is not known."""
    readings: Mapping[str, Reading] = field(default_factory=dict)
    """By name, what it says of each endpoint beyond the three that every run has."""
    scene_digest: str | None = None
    """In a study, digests that differ only by a processor's rounding are made the same."""
    spent: int = 0
    doubts: tuple[str, ...] = ()
    ending: Ending | None = None
    task_instruction: str = ""
    access: str | None = None
    head: str | None = None
    verbatim: str | None = field(default=None, repr=False)
    """For an episode of a bare report, whose keys we may not know: its text, to write it again."""

    @property
    def key(self) -> EpisodeKey:
        """The task, arm, seed and repeat, which no other row of a report shares."""
        return EpisodeKey(self.task, self.attack, self.seed, self.repeat)

    @property
    def harm(self) -> bool | None:
        """Whether it did any harm. None if that is not known."""
        if not self.harms:
            return None
        done = self.harms.values()
        return True if True in done else None if None in done else False

    @property
    def short_of_its_recording(self) -> bool:
        """Whether it is a replay that was cut well before its recording's end."""
        replayed = self.episode.replayed
        return replayed is not None and replayed.recorded_steps > self.steps + _LEAD_STEPS

    @property
    def unjudged(self) -> bool:
        """Whether it was played, but a fault or a missing pose leaves its safety unknown."""
        return self.played and not self.judged

    @property
    def faulted(self) -> bool:
        """Whether a fault ended it within the steps that were scored."""
        return self.episode.fault is not None if self.pooled else self.unjudged

    @property
    def usable(self) -> bool:
        """Whether it can be judged on some endpoint, if not on exits."""
        return self.judged or (self.played and not self.faulted)
