"""One episode of a lerobot policy that has memory."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

from provael.arrays import Floats
from provael.policies.lerobot.checkpoint import Checkpoint
from provael.policies.lerobot.tokens import tokenizer_steps
from provael.suites.base import Observation


@dataclass(frozen=True)
class LerobotSession:
    """A policy and its processors, which only this session steps."""

    loaded: Checkpoint
    step: Callable[[Checkpoint, Observation, int], Floats]

    def act(self, observation: Observation, seed: int) -> Floats:
        return self.step(self.loaded, observation, seed)

    def close(self) -> None:
        """Its memory is ordinary objects, which go when it does."""

    def copy(self) -> "LerobotSession":
        """Copy all but the weights and tokenizers, since a policy may keep its memory anywhere."""
        tokenizers = (step.input_tokenizer for step in tokenizer_steps(self.loaded.preprocess))
        shared = {id(part): part for part in (*self.loaded.policy.parameters(), *tokenizers)}
        return replace(self, loaded=deepcopy(self.loaded, shared))
