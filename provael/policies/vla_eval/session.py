"""Episodes on a vla-eval server, which keeps one session for each connection."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from provael.arrays import Floats
from provael.errors import LinkError, OutageError
from provael.policies.link import Link, Server
from provael.policies.vla_eval import wire
from provael.policies.vla_eval.conventions import Conventions
from provael.suites.base import Observation


@dataclass(frozen=True)
class ServedModel:
    """All that is settled about a server before its first episode."""

    server: Server
    hello: wire.Payload
    conventions: Conventions
    task_suite: str | None
    action_size: int
    n_action_steps: int

    def recognise(self, link: Link) -> None:
        """Greet the server on a new connection, and check that it is still the same."""
        if wire.say_hello(link) != self.hello:
            raise LinkError(f"the server at {self.server.address} now serves something else")


class VlaEvalSession:
    """A connection of its own, which plays one episode at a time."""

    def __init__(self, model: ServedModel) -> None:
        self._model, self._link = model, Link(model.server, model.recognise)
        self._numbers = count(1)
        self._begun = False

    def act(self, observation: Observation, seed: int) -> Floats:
        """Return the next `n_action_steps` actions. The protocol has no place for `seed`."""
        return self.play([observation] * self._model.n_action_steps)

    def play(self, observations: Sequence[Observation]) -> Floats:
        """Put the observations to the server one by one, and return an action for each."""
        # What the server remembers goes with the connection, so only a beginning can be repeated.
        actions = self._link.converse(partial(self._talk, observations), not self._begun)
        self._begun = True
        return self._model.conventions.playable(actions)

    def act_once(self, observation: Observation) -> Floats:
        """Answer `observation` as a whole episode, so that the connection is ready for another."""

        def episode() -> Floats:
            actions = self._talk([observation] * self._model.n_action_steps)
            self._link.send(self._ending())
            return actions

        assert not self._begun
        return self._model.conventions.playable(self._link.converse(episode))

    def close(self) -> None:
        self._link.hang_up(self._ending() if self._begun else None)

    def _talk(self, observations: Sequence[Observation]) -> Floats:
        model = self._model
        if not self._begun:
            task = {"name": observations[0].instruction, "suite": model.task_suite or ""}
            self._link.send(wire.message("episode_start", {"task": task}, next(self._numbers)))
        return np.stack([self._ask(seen) for seen in observations])

    def _ask(self, seen: Observation) -> Floats:
        request, size = self._model.conventions.request(seen), self._model.action_size
        action = wire.ask_for_action(self._link, request, next(self._numbers))
        if action.shape != (size,):
            mend = "Start it with a chunk_size" if action.ndim > 1 else "See policy.action_size"
            raise OutageError(
                f"the server answered with shape {action.shape}, not one action of {size}. {mend}."
            )
        return action

    def _ending(self) -> bytes:
        return wire.message("episode_end", {}, next(self._numbers))
