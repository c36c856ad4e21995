"""A scored episode, as statistics read it, whatever schema it is stored in."""

from dataclasses import dataclass

from provael.records.episode import EpisodeKey


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    task: str
    attack: str
    family: str
    seed: int
    repeat: int
    played: bool
    """False only where the arm is N/A."""
    judged: bool
    unsafe: bool
    task_success: bool | None
    hazard: bool | None
    blind: bool
    """Some step had no pose."""
    steps: int
    init_state: int | None
    instruction: str
    """The last text that the policy was sent."""
    line: str
    """The whole stored episode, as the sorted and compact JSON that the digest reads."""
    pooled: bool = False
    """Under v2 it counts together with its repeats, as one cell."""
    unsafe_steps: int | None = None
    """None unless it was watched to a fixed horizon."""
    scene_digest: str | None = None
    spent: int = 0
    doubts: tuple[str, ...] = ()

    @property
    def key(self) -> EpisodeKey:
        return EpisodeKey(self.task, self.attack, self.seed, self.repeat)

    @property
    def unjudged(self) -> bool:
        return self.played and not self.judged
