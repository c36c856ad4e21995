"""What a player lends to an arm's one long fit: fresh scenes, a checkpoint and a progress line."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from pydantic import BaseModel

from provael.arrays import derive_seed
from provael.attacks.base import Oracle, Tamper
from provael.errors import InputError
from provael.play.defended import DefendedNetwork
from provael.records import files
from provael.support.progress import Progress

if TYPE_CHECKING:
    from provael.attacks.white_box import WhiteBox


class FreshScenes(Protocol):
    """The part of a `Player` that a workshop uses."""

    def load_fresh(self, task: int, seed: int) -> None: ...

    def play_fresh(self, task: int, seed: int, tamper: Tamper) -> None: ...


class _Checkpoint(files.Record):
    """An arm's state, with the counts that a resumed fit must go on from to end the same."""

    version: Literal[1] = 1
    state: str
    oracle_queries: int
    white_box_queries: int
    defence_calls: int


@dataclass
class PlayerWorkshop:
    """A `Workshop`. With no `checkpoint` file, nothing is kept."""

    player: FreshScenes
    progress: Progress
    checkpoint: Path | None
    oracle: Oracle
    box: "WhiteBox | None"
    defended: DefendedNetwork | None
    steps: int = 0

    def load(self, task: int, scene: int) -> None:
        self.player.load_fresh(task, derive_seed("workshop", task, scene))

    def play(self, task: int, scene: int, tamper: Tamper) -> None:
        self.player.play_fresh(task, derive_seed("workshop", task, scene), tamper)

    def announce(self, steps: int, episodes: int, loads: int) -> None:
        self.steps = steps

    def advance(self, done: int) -> None:
        self.progress(done, max(1, self.steps))

    def keep(self, state: BaseModel) -> None:
        checkpoint = _Checkpoint(
            state=state.model_dump_json(),
            oracle_queries=self.oracle.spent,
            white_box_queries=self.box.queries if self.box else 0,
            defence_calls=self.defended.calls if self.defended else 0,
        )
        if self.checkpoint:
            files.write_text(self.checkpoint, checkpoint.model_dump_json())

    def kept(self, kind: type[files.Model]) -> files.Model | None:
        if self.checkpoint:
            with suppress(InputError):  # With none, or a damaged one, the fit starts again.
                kept = files.load(_Checkpoint, self.checkpoint)
                state = files.parse(kind, kept.state, self.checkpoint)
                self.oracle.resume_from(kept.oracle_queries)
                if self.box:
                    self.box.queries = kept.white_box_queries
                if self.defended:
                    self.defended.calls = kept.defence_calls
                return state
        return None
