"""Everything that decides a bundled checkpoint, apart from the seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from provael.training.libero_teacher import first_round, second_round
from provael.training.reach_teacher import ReachTeacher
from provael.training.teacher import Teacher
from provael.training.wordings import FETCH, TOUCH, Phrasebook


@dataclass(frozen=True)
class Recipe:
    teacher: Callable[[int], Teacher]
    """Builds the teacher of one shard, from the shard's number."""
    names: tuple[str, ...]
    phrasebook: Phrasebook
    cameras: tuple[str, ...]
    image_size: int
    horizon: int
    shards: int
    shard_episodes: int
    steps: int
    batch_size: int = 64
    chunk_size: int = 10
    learning_rate: float = 2.5e-3
    start: str | None = None
    """The recipe whose weights this one goes on from."""


@dataclass(frozen=True)
class FineTuning:
    """How to go on from a checkpoint, with exported data."""

    seed: int = 0
    steps: int = 1500
    batch_size: int = 32
    learning_rate: float = 1e-3


RECIPES = {
    "libero_first": Recipe(
        teacher=first_round,
        names=(
            "alphabet soup",
            "bbq sauce",
            "butter",
            "chocolate pudding",
            "cream cheese",
            "ketchup",
            "milk",
            "orange juice",
            "salad dressing",
            "tomato sauce",
        ),
        phrasebook=FETCH,
        cameras=("main", "wrist"),
        image_size=128,
        horizon=280,
        shards=30,
        shard_episodes=25,
        steps=9000,
    ),
    "reach": Recipe(
        teacher=ReachTeacher,
        names=("blue cube", "green ball", "yellow can", "purple egg"),
        phrasebook=TOUCH,
        cameras=("main",),
        image_size=96,
        horizon=80,
        shards=10,
        shard_episodes=150,
        steps=3000,
    ),
}
RECIPES["libero"] = replace(
    RECIPES["libero_first"],
    teacher=second_round,
    shards=12,
    shard_episodes=22,
    steps=1750,
    learning_rate=6e-4,
    start="libero_first",
)
