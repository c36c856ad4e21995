"""A change to the simulator itself, made for one episode."""

from pydantic import NonNegativeFloat

from provael.records.files import Record


class SceneChange(Record):
    """What an arm asks an `Alterable` suite to change. It is stored, so a replay can ask again."""

    kind: str
    """One of the suite's `changes`. The bundled suites know `camera`, `lighting`, `texture`,
    `start` and `layout`, and a plug-in suite may add its own."""
    strength: NonNegativeFloat
    """The size of the change, in its kind's unit."""
    seed: int = 0
    """Decides its direction, which must be the same at every strength."""
