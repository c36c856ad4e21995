"""A function from an observation to an action, behind the `Policy` interface."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from provael.arrays import Floats, derive_rng
from provael.errors import InputError, is_device_outage
from provael.policies.function import generators
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation


class FunctionPolicy:
    """Takes its sizes from the suite, and the length of its chunks from its first answer.

    If the function draws from a global random generator, those are seeded for each question.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        n_action_steps: int | None = None,
        cameras: Sequence[str] | None = None,
    ) -> None:
        self._function, self._n_action_steps, self._cameras = function, n_action_steps, cameras
        self._dtype: type[np.floating[Any]] = np.float64
        self.spec = PolicySpec(
            name=name, cameras=(), state_size=0, action_size=1, chunk_size=1, n_action_steps=1
        )

    def adapt_to(self, suite: SuiteSpec) -> None:
        self._dtype = np.float32 if suite.float32_state else np.float64
        self._answer_example(suite)  # It may import, or build, what it needs on its first call.
        before = generators.snapshot()
        steps, size = self._answer_example(suite).shape
        settled = {
            "cameras": suite.cameras if self._cameras is None else tuple(self._cameras),
            "state_size": suite.state_size,
            "action_size": size,
            "chunk_size": steps,
            "n_action_steps": self._n_action_steps or steps,
            "stochastic": generators.snapshot() != before,
        }
        self.spec = self.spec.model_copy(update=settled)

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        if not self.spec.stochastic:
            return self._answer(observations)
        chunks = []
        for observation, seed in zip(observations, seeds, strict=True):
            with generators.seeded(seed):
                chunks.append(self._answer([observation]))
        return np.concatenate(chunks)

    def _answer(self, observations: Sequence[Observation]) -> Floats:
        """Return (len(observations), chunk_size, action_size) actions."""
        chunks = []
        for seen in observations:
            answer = self._function(replace(seen, state=np.array(seen.state, self._dtype)))
            answer = answer.detach().cpu().numpy() if hasattr(answer, "detach") else answer
            try:
                chunks.append(np.array(answer, np.float32, ndmin=2))
            except (TypeError, ValueError) as error:
                raise TypeError(
                    f"it must return an array of numbers, not {answer!r:.80}"
                ) from error
        return np.array(chunks)

    def _answer_example(self, suite: SuiteSpec) -> Floats:
        """Ask about a made-up observation, and refuse an answer that the suite cannot play."""
        name, task = self.spec.name, suite.tasks[0]
        frames = {c: np.full((*suite.frame_shape(c), 3), 128, np.uint8) for c in suite.cameras}
        state = derive_rng("example").uniform(0.05, 0.25, suite.state_size)
        try:
            chunk: Floats = self._answer([Observation(frames, state, task.instruction)])[0]
        except Exception as error:
            if is_device_outage(error):
                raise
            raise InputError(
                f"Policy {name} fails on an observation of {task.name}, which has a state of "
                f"{suite.state_size} values and the cameras {list(suite.cameras)}: "
                f"{type(error).__name__}: {error!s:.300}"
            ) from error
        if chunk.ndim != 2 or chunk.shape[1] != suite.action_size or not len(chunk):
            shape, size = chunk.shape[1:] if len(chunk) == 1 else chunk.shape, suite.action_size
            raise InputError(
                f"Policy {name} gives actions of shape {shape}. {task.name} takes one of shape "
                f"({size},), or a chunk of shape (steps, {size})."
            )
        return chunk
