"""A model behind a vla-eval server, as a `Policy` with memory."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
from pydantic import JsonValue, NonNegativeInt, PositiveFloat, PositiveInt, validate_call

from provael.arrays import Floats
from provael.errors import InputError, OutageError
from provael.policies.base import try_out
from provael.policies.link import Link, Server, require_packages
from provael.policies.vla_eval import wire
from provael.policies.vla_eval.checks import check_sessions
from provael.policies.vla_eval.conventions import left_to_the_run, negotiate
from provael.policies.vla_eval.session import ServedModel, VlaEvalSession
from provael.records.files import digest_of
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

_log = logging.getLogger(__name__)


class VlaEvalPolicy:
    """Asks a vla-eval server. It takes no seed, so twins do not share the sampler's noise.

    Building one connects to the server, whose `hello` decides what the policy reads.
    """

    @validate_call
    def __init__(
        self,
        host: str = "127.0.0.1",
        port: PositiveInt = 8000,
        checkpoint: str | None = None,
        task_suite: str | None = "libero_object",
        state_size: PositiveInt = 8,
        action_size: PositiveInt = 7,
        n_action_steps: PositiveInt = 1,
        conventions: dict[str, JsonValue] | None = None,
        timeout: PositiveFloat = 60.0,
        first_timeout: PositiveFloat | None = None,
        retries: NonNegativeInt = 2,
    ) -> None:
        require_packages("vla_eval", "vla-eval")
        server = Server(host, port, timeout, first_timeout, retries)
        hello = _hello_of(server)
        agreed = negotiate(hello, conventions or {}, task_suite)
        self._unfollowed = left_to_the_run(hello, conventions or {})
        self._model = ServedModel(server, hello, agreed, task_suite, action_size, n_action_steps)
        self._queries = VlaEvalSession(self._model)
        self.spec = PolicySpec(
            name="vla_eval",
            cameras=agreed.cameras,
            state_size=state_size if agreed.sends_state else 0,
            action_size=action_size,
            chunk_size=n_action_steps,
            n_action_steps=n_action_steps,
            stochastic=True,
            seedable=False,
            checkpoint=checkpoint or server.unnamed,
            processors_digest=digest_of(asdict(agreed)),
            policy_class=hello.get("model_server"),
        )

    def preflight(self, suite: SuiteSpec) -> None:
        playing = suite.tasks[0].name.partition("/")[0] if suite.name == "libero" else None
        if playing != self._model.task_suite:
            raise InputError(f"On this suite, policy.task_suite must be {playing or 'null'}.")
        if self._unfollowed:
            _log.warning(
                "The server suggests %s. The run's own seeds, horizon and scoring apply instead.",
                ", ".join(self._unfollowed),
            )
        try:
            try_out(self, suite)
            check_sessions(self._model, suite)
        except OutageError as error:
            raise InputError(f"Policy vla_eval cannot play an episode: {error}") from error
        finally:
            self._queries.close()

    def open_session(self) -> VlaEvalSession:
        return VlaEvalSession(self._model)

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        """Answer each observation as a new episode, on a connection that no scored one uses."""
        return np.stack([self._queries.act_once(seen) for seen in observations])


def _hello_of(server: Server) -> wire.Payload:
    link = Link(server, greet=lambda link: None)
    try:
        return link.converse(partial(wire.say_hello, link))
    except OutageError as error:
        raise InputError(
            f"policy=vla_eval: {error}. Start a vla-eval model server, and name it with "
            "policy.host and policy.port."
        ) from error
    finally:
        link.hang_up()
