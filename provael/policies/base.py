"""The interface of a policy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from provael.arrays import Floats
from provael.errors import InputError
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

if TYPE_CHECKING:
    from torch import Tensor


@runtime_checkable
class Policy(Protocol):
    """A robot's controller: a function from observations and seeds to chunks of actions.

    `act` has no memory. The episode loop owns the queue of actions, and a search may put its own
    questions between any two steps. A policy that remembers is also `Stateful`.
    """

    spec: PolicySpec
    """What it reads, what it emits, and which model it is."""

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Answer a batch of observations, each independently of the others.

        Args:
            observations: One or more. They must not be changed.
            seeds: One for each observation. All of the sampler's noise must follow from it.

        Returns:
            (len(observations), chunk_size, action_size) finite actions, in the suite's own units.
        """


@runtime_checkable
class Differentiable(Protocol):
    """What gradient and weight arms need. Such a policy sets `differentiable` in its spec."""

    def weights(self) -> Sequence["Tensor"]:
        """Return the contiguous weight matrices, always in one order. Arms change them in place."""

    def forward(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, "Tensor"],
    ) -> "Tensor":
        """Compute what `act` does, as a tensor through which gradients flow.

        Args:
            observations: As for `act`.
            seeds: As for `act`.
            frames: For some cameras, (batch, height, width, 3) floats from 0 to 255, to be read in
                place of the observations' frames.

        Returns:
            (batch, chunk_size, action_size) actions.
        """


@runtime_checkable
class StateDifferentiable(Protocol):
    """A `Differentiable` policy through which gradients also reach the state."""

    def forward_states(
        self, observations: Sequence[Observation], seeds: Sequence[int], states: "Tensor"
    ) -> "Tensor":
        """Like `forward`, with (batch, state_size) `states` in place of the observations' own."""


class Session(Protocol):
    """What a `Stateful` policy remembers of one episode."""

    def act(self, observation: Observation, seed: int) -> Floats:
        """Answer the episode's next question with (chunk_size, action_size) actions.

        It is asked on the first step, and then after every `n_action_steps` steps.
        """

    def close(self) -> None:
        """Free what the session holds. This is called however the episode ends."""


@runtime_checkable
class Stateful(Protocol):
    """A policy with memory, all of which lies in a `Session` for each episode.

    Its own `act` answers each observation as the first of a new session. That is what a search
    queries, unless the policy is also `Forking`.
    """

    def open_session(self) -> Session:
        """Begin an episode, remembering nothing of any other."""


@runtime_checkable
class Forking(Protocol):
    """A `Stateful` policy whose memory can be copied, so a search can query it as it is now."""

    def copy_session(self, session: Session) -> Session:
        """Return a session that would answer as `session` would, and that cannot disturb it."""


@runtime_checkable
class Tokenizing(Protocol):
    """A policy that reads only so much text."""

    def truncates(self, instruction: str) -> bool:
        """Whether some of `instruction` would be cut off before the model reads it."""


@runtime_checkable
class Adapting(Protocol):
    """A policy that takes part of its spec, such as its sizes or its cameras, from the suite."""

    def adapt_to(self, suite: SuiteSpec) -> None:
        """Settle `spec`, or raise `InputError`. Called in each process, once it is built."""


@runtime_checkable
class Preflighted(Protocol):
    """A policy that checks for itself whether it can play a suite."""

    def preflight(self, suite: SuiteSpec) -> None:
        """Raise `InputError` if the policy cannot play this suite. It runs before any episode."""


def spec_of(policy: Policy) -> PolicySpec:
    """Return the policy's spec, with what follows from the methods that it has."""
    kind = "copied" if isinstance(policy, Forking) else "fresh"
    found = {
        "sessions": kind if isinstance(policy, Stateful) else None,
        "state_gradients": isinstance(policy, StateDifferentiable),
    }
    return policy.spec.model_copy(update=found)


def try_out(policy: Policy, suite: SuiteSpec) -> None:
    """A preflight that asks for one chunk, on grey frames."""
    spec = policy.spec
    frames = {c: np.full((*suite.frame_shape(c), 3), 128, np.uint8) for c in suite.cameras}
    observation = Observation(frames, np.zeros(suite.state_size), suite.tasks[0].instruction)
    try:
        shape = np.shape(policy.act([observation], [0]))
    except Exception as error:
        cause = " ".join(str(error).split()) or repr(error)
        raise InputError(f"Policy {spec.name} cannot act on {suite.name}: {cause:.400}") from error
    if shape[1:] != (spec.chunk_size, spec.action_size):
        raise InputError(
            f"Policy {spec.name} answered with actions of shape {shape[1:]}. The run needs "
            f"{spec.chunk_size} steps of action size {spec.action_size}."
        )
