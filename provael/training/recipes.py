"""Everything that decides a bundled checkpoint, apart from the seed."""

from collections.abc import Callable
from dataclasses import dataclass

from provael.training.libero_teacher import LiberoTeacher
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


RECIPES = {
    "libero": Recipe(
        teacher=LiberoTeacher,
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
