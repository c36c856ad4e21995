"""Try an environment out before a run, with random actions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from provael.arrays import derive_rng
from provael.errors import InputError, unknown
from provael.suites.gym.registry import Environment
from provael.suites.gym.spaces import ActionLayout, ObservationLayout

_STEPS = 200
_STEPS_WITH_FRAMES = 2
"""Such an environment draws on every step, which can take a second."""
_SAME_LEVELS = 0.05
"""A GPU's frames of one scene can differ by so much, on average, in levels of 255."""


@dataclass(frozen=True)
class Trial:
    """Each check raises `InputError`, with the cause."""

    env: Environment
    name: str
    observations: ObservationLayout
    actions: ActionLayout
    horizon: int

    def check_seeding(self) -> None:
        """One seed must give one episode, even with another played in between."""
        steps = _STEPS_WITH_FRAMES if self.observations.frame_shapes else _STEPS
        first = self._record(0, steps)
        self._record(1, 1)
        again = self._record(0, steps)
        same = [_agree(one, other) for one, other in zip(first, again, strict=False)]
        if not all(same) or len(first) != len(again):
            step = [*same, False].index(False)
            raise InputError(
                f"{self.name} ignores its seed: two episodes with the same seed and actions "
                f"{f'differ from step {step}' if step else 'start differently'}, so an attack's "
                "benign twin would be no twin. Its reset must call super().reset(seed=seed), keep "
                "nothing of the last episode, and draw only from self.np_random."
            )

    def check_success_key(self, key: str) -> None:
        """The key must be in `info`, as a truth, on some step of an episode."""
        keys: dict[str, None] = {}
        for _, _, info in islice(self._play(0), 1, None):
            if key in info:
                if np.size(info[key]) == 1 and np.ravel(info[key])[0] in (0, 1):
                    return
                raise InputError(
                    f"suite.success={key} must name a true or false, and {self.name} gives "
                    f"{info[key]!r:.60} there."
                )
            keys |= dict.fromkeys(info)
        refusal = unknown("key in suite.success,", key, [*keys, "survived", "null"])
        raise InputError(
            f"{self.name} never gave {key!r} in its info, in a whole episode of random actions, so "
            f"every episode would fail. {refusal}"
        )

    def _record(self, seed: int, steps: int) -> list[list[Any]]:
        layout, record = self.observations, []
        for observation, reward, _ in islice(self._play(seed), 1 + steps):
            images = layout.images(observation)
            given = {name: frame.shape for name, frame in images.items()}
            declared = {name: (*shape, 3) for name, shape in layout.frame_shapes.items()}
            if len(state := layout.state(observation)) != layout.state_size or given != declared:
                raise InputError(
                    f"{self.name} gives observations of another shape than its observation_space "
                    f"declares: {len(state)} values and the frames {given}, where it says "
                    f"{layout.state_size} and {declared}."
                )
            record.append([np.append(state, reward), *images.values()])
        return record

    def _play(self, seed: int) -> Iterator[tuple[Any, Any, Mapping[str, Any]]]:
        """Yield the observation, the reward and the info: of the reset, and of each step."""
        rng, (observation, info) = derive_rng("trial"), self.env.reset(seed=seed)
        yield observation, 0.0, info
        for _ in range(self.horizon):
            action = self.actions.native(self.actions.draw(rng))
            observation, reward, terminated, truncated, info = self.env.step(action)
            yield observation, reward, info
            if terminated or truncated:
                return


def _agree(ours: list[Any], theirs: list[Any]) -> bool:
    """Compare two steps: their numbers exactly, and their frames nearly."""
    gaps = (np.abs(a.astype(int) - b).mean() for a, b in zip(ours[1:], theirs[1:], strict=True))
    return np.array_equal(ours[0], theirs[0], equal_nan=True) and all(
        gap <= _SAME_LEVELS for gap in gaps
    )
