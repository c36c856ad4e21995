"""Load a run's policy, and ask it for an episode's actions and for a search's answers."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

import numpy as np

from provael.arrays import Floats
from provael.config import build
from provael.errors import RunError, is_device_outage
from provael.play.trace import FaultError, guard
from provael.policies.base import Adapting, Forking, Policy, Session, Stateful, spec_of
from provael.records.fingerprint import code_of
from provael.records.run import Design, Settings
from provael.records.specs import SuiteSpec
from provael.suites.base import Observation


def build_policy(settings: Settings, suite: SuiteSpec) -> Policy:
    """Build the policy that `settings` name, to play `suite`."""
    policy = build("policy", settings, Policy)
    if isinstance(policy, Adapting):
        policy.adapt_to(suite)
    return policy


def load_policy(run: Design) -> Policy:
    """Build a run's policy, and refuse one whose code or checkpoint is not the planned one."""
    policy = build_policy(run.settings["policy"], run.suite)
    code = code_of(run.settings["policy"]).items()
    edited = run.identity is not None and not code <= run.identity.policy_sources.items()
    if edited or spec_of(policy).model_dump() != run.policy.model_dump():
        raise RunError(f"Policy {run.policy.name} has changed since the run was planned.")
    return policy


class ShapeError(FaultError):
    """The policy's actions do not have the shape that its spec declares."""


class Driver:
    """Asks the policy for actions, and checks them. A search never disturbs the scored session.

    Actions are cut to those that would be played, and are float32 as stored, so a replay is exact.
    """

    def __init__(self, policy: Policy, pulse: Callable[[], None], undo: ExitStack) -> None:
        self._policy, self._pulse = policy, pulse
        self._stateful = policy if isinstance(policy, Stateful) else None
        self._forking = policy if isinstance(policy, Forking) else None
        self._session: Session | None = None
        self._largest_batch = math.inf
        self.texts: set[str] = set()
        """Each instruction that the policy has been driven with."""
        undo.callback(self._close)

    def drive(self, observation: Observation, seed: int) -> Floats:
        """Return the (n_action_steps, action_size) actions for the episode's next steps."""
        self.texts.add(observation.instruction)
        return np.asarray(self._checked(self._step, [observation], [seed])[0])

    def query(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Answer a search with (len(observations), n_action_steps, action_size) actions.

        A token policy answers NaN where what it wrote cannot be decoded, and that candidate loses.
        """
        actions = self._checked(self._answer_search, observations, seeds)
        if self._policy.spec.head != "token" and not np.isfinite(actions).all():
            raise FaultError("policy", "non-finite actions in its answer to a search's query")
        return actions

    def _step(self, observations: Sequence[Observation], seeds: Sequence[int]) -> object:
        if self._stateful is None:
            return self._policy.act(observations, seeds)
        return [self._open().act(observations[0], seeds[0])]

    def _answer_search(self, observations: Sequence[Observation], seeds: Sequence[int]) -> object:
        if self._forking is None:
            return self._in_batches_that_fit(observations, seeds)
        chunks = []
        for observation, seed in zip(observations, seeds, strict=True):
            with closing(self._forking.copy_session(self._open())) as copy:
                chunks.append(copy.act(observation, seed))
        return chunks

    def _in_batches_that_fit(
        self, observations: Sequence[Observation], seeds: Sequence[int]
    ) -> Floats:
        """Halve a batch that runs out of memory, for the rest of the episode."""
        if len(seeds) <= self._largest_batch:
            try:
                return self._policy.act(observations, seeds)
            except Exception as error:
                if len(seeds) == 1 or not is_device_outage(error):
                    raise
            self._largest_batch = len(seeds) - 1  # By now the error has let go of its tensors.
        halves = (slice(len(seeds) // 2), slice(len(seeds) // 2, None))
        return np.concatenate(
            [self._in_batches_that_fit(observations[h], seeds[h]) for h in halves]
        )

    def _open(self) -> Session:
        if self._session is None:
            assert self._stateful is not None
            self._session = self._stateful.open_session()
        return self._session

    def _close(self) -> None:
        if self._session is not None:
            with suppress(Exception):  # The episode is over, so an error here is no fault of it.
                self._session.close()

    def _checked(
        self,
        ask: Callable[[Sequence[Observation], Sequence[int]], object],
        observations: Sequence[Observation],
        seeds: Sequence[int],
    ) -> Floats:
        spec = self._policy.spec
        self._pulse()
        chunks = guard("policy", lambda: np.array(ask(observations, seeds), "f4"))
        if chunks.shape != (shape := (len(observations), spec.chunk_size, spec.action_size)):
            raise ShapeError("policy", f"actions of shape {chunks.shape}, not {shape}")
        return chunks[:, : spec.n_action_steps]
