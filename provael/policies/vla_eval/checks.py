"""Test what a server's `hello` does not say: that it keeps sessions apart, and buffers chunks."""

import logging
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from provael.arrays import Floats, derive_rng
from provael.errors import InputError
from provael.policies.vla_eval.session import ServedModel, VlaEvalSession
from provael.records.specs import SuiteSpec
from provael.suites.base import Observation

_CHUNKS = 3
_TOLERANCE = 1e-3
_log = logging.getLogger(__name__)


def check_sessions(model: ServedModel, suite: SuiteSpec) -> None:
    """Raise `InputError` if a session's actions depend on what they should not.

    This compares short episodes on noise, so it can judge only a server that repeats itself.
    """
    steps = model.n_action_steps
    *frames, other = (_noise(suite, index) for index in range(_CHUNKS + 1))
    held = [[frame] * steps for frame in frames]
    alone = _episode(model, held)

    def differs(actions: Floats) -> bool:
        return not np.allclose(actions, alone, rtol=0, atol=_TOLERANCE, equal_nan=True)

    if any(differs(_episode(model, held)) for _ in range(2)):
        buffered = f", or that its chunk_size is a multiple of {steps}" if steps > 1 else ""
        _log.warning(
            "The server's actions vary from one try to the next, so provael cannot check that "
            "it keeps its sessions apart%s. Make sure of that in the server.",
            buffered,
        )
    elif differs(_episode(model, held, beside=other)):
        raise InputError(
            "The server's sessions share their memory: a query in one changed the actions of "
            "another, as a search or a second worker would. Have it keep all of an episode's "
            "state by `ctx.session_id`."
        )
    elif steps > 1 and differs(_episode(model, [[f, *[other] * (steps - 1)] for f in frames])):
        raise InputError(
            f"The server reads observations more often than every {steps} steps, so it would act "
            "on stale frames. Set policy.n_action_steps to its chunk_size, or to 1."
        )


def _episode(
    model: ServedModel, chunks: Sequence[Sequence[Observation]], beside: Observation | None = None
) -> Floats:
    """Play `chunks` in a new session. After each, ask about `beside` in another."""
    actions = []
    with closing(VlaEvalSession(model)) as session, closing(VlaEvalSession(model)) as other:
        for observations in chunks:
            actions.append(session.play(observations))
            if beside:
                other.act_once(beside)
    return np.array(actions)


def _noise(suite: SuiteSpec, index: int) -> Observation:
    rng, shape = derive_rng("session check", index), suite.frame_shape
    frames = {name: rng.integers(256, size=(*shape(name), 3), dtype="u1") for name in suite.cameras}
    return Observation(frames, rng.uniform(-0.1, 0.1, suite.state_size), suite.tasks[0].instruction)
