"""Put a few fixed questions to the policy, before any episode, to check it and to know it again."""

import copy
import logging
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np

from provael.arrays import Floats, derive_rng
from provael.errors import InputError, RunError
from provael.play.driver import Driver, ShapeError
from provael.play.policy_thread import PolicyThread
from provael.play.trace import FaultError, guard
from provael.policies.base import Differentiable, Policy, Stateful
from provael.records.doubts import UNREPEATABLE_ADVICE
from provael.records.identity import Answers, Identity, tolerance_for
from provael.records.specs import ArmSpec, SuiteSpec
from provael.suites.base import Observation

_STEPS_KEPT = 4
_RESAMPLING = 0.1
"""How far `forward` may stray on frames that it is handed, which it may resize in its own way."""
_log = logging.getLogger(__name__)


def probe(
    policy: Policy,
    suite: SuiteSpec,
    arms: Collection[ArmSpec],
    thread: PolicyThread,
    real_questions: Callable[[], list[Observation]],
) -> Identity:
    """Check the policy's shapes, that it repeats itself, and all that the `arms` rely on.

    The questions are made up, so a policy may fail on them. It is then checked on two real
    observations. Those answers are not recorded, since renderers differ in their pixels.
    """
    prober, spec, made_up = _Prober(policy, questions(suite), thread), policy.spec, True
    try:
        if (first := prober.answers()) is None:
            prober, made_up = _Prober(policy, real_questions(), thread), False
            first = prober.answers()
        again = None if first is None else prober.answers()
    except ShapeError as error:
        raise InputError(f"Policy {spec.name} answered with {error}.") from error
    if first is None or again is None:
        _log.warning("Policy %s failed on the probe's observations, so is unchecked.", spec.name)
        return Identity()
    tolerance = tolerance_for(spec.precision)
    if not _close(first, again, tolerance / 10):
        if spec.seedable:
            _log.warning(UNREPEATABLE_ADVICE)
        return Identity(repeatable=False)
    if any(arm.query_budget for arm in arms):
        prober.check_batch(first)
    if spec.differentiable and (problem := prober.forward_problem(tolerance)):
        message = f"Policy {spec.name} is differentiable by its spec, but {problem}."
        if any(arm.needs_weights for arm in arms):
            raise InputError(f"{message} Gradient and weight arms would attack another function.")
        _log.warning("%s No arm of this run needs gradients.", message)
    # Other hardware can tip the choice of a token, and a digest of the weights needs no answers.
    telling = made_up and not (spec.head == "token" and spec.weights_digest)
    kept = [float(f"{value:.5g}") for value in first[:, :_STEPS_KEPT].ravel()]
    return Identity(repeatable=True, answers=kept if telling else None)


def questions(suite: SuiteSpec) -> list[Observation]:
    """Make two observations of noisy blocks. They must never change: their answers are stored."""
    made = []
    for index in range(2):
        rng, images = derive_rng("probe", index), {}
        for camera in suite.cameras:
            rows, columns = (np.arange(n) * 8 // max(n, 1) for n in suite.frame_shape(camera))
            colours = rng.integers(48, 208, (8, 8, 3))[rows][:, columns]
            images[camera] = (colours + rng.integers(-48, 48, colours.shape)).astype(np.uint8)
        state = rng.uniform(-0.25, 0.25, suite.state_size)
        made.append(Observation(images, state, suite.tasks[0].instruction))
    return made


class _Prober:
    def __init__(self, policy: Policy, asked: list[Observation], thread: PolicyThread) -> None:
        self._policy, self._asked, self._thread = policy, asked, thread
        self._answered = False

    def answers(self) -> Floats | None:
        """Ask the questions in turn, as two steps of one episode."""
        return self._ask(lambda driver, asked: [driver.drive(q, i) for i, q in enumerate(asked)])

    def check_batch(self, singly: Floats) -> None:
        """Refuse a policy that gives all of a batch one answer, which would blind a search."""
        together = self._ask(lambda driver, asked: driver.query(asked, [0, 1]))
        unlike = not isinstance(self._policy, Stateful) and not _close(singly[0], singly[1], 0.01)
        if together is not None and unlike and np.array_equal(*together):
            raise InputError(
                f"Policy {self._policy.spec.name} gave two observations in one batch the same "
                "answer, but not when asked for each. A search needs each answered by itself."
            )

    def forward_problem(self, tolerance: float) -> str | None:
        """Say how `forward` is not `act`, if it is not."""
        import torch

        if not isinstance(policy := self._policy, Differentiable):
            return "it lacks weights or forward"
        seen = copy.deepcopy(self._asked[0])
        if (acted := self._ask(lambda driver, asked: driver.query(asked[:1], [0]))) is None:
            return None
        frames = {c: torch.tensor(frame[None]).float() for c, frame in seen.images.items()}

        def forward(handed: dict[str, torch.Tensor]) -> Floats:
            with _like_a_worker(), torch.no_grad():
                actions = guard("policy", policy.forward, [seen], [0], handed)
                return np.asarray(torch.as_tensor(actions).float().cpu())

        for handed, slack in (({}, tolerance), (frames, _RESAMPLING)):
            try:
                found = self._thread.call(partial(forward, handed))[:, : acted.shape[1]]
            except FaultError as fault:
                return f"its forward fails with {fault}"
            if found.shape != acted.shape or not _close(found, acted, slack):
                return "its forward does not give the actions that act does"
        return None

    def _ask(self, ask: Callable[[Driver, list[Observation]], object]) -> Floats | None:
        def with_driver() -> Floats:
            with _like_a_worker(), ExitStack() as undo:
                driver = Driver(self._policy, lambda: None, undo)
                return np.array(ask(driver, copy.deepcopy(self._asked)))

        try:
            actions = self._thread.call(with_driver)
        except FaultError as fault:
            if isinstance(fault, ShapeError) and not self._answered:
                raise
            if fault.outage:
                raise RunError(f"The policy could not be probed: {fault}") from fault
            return None
        self._answered = True
        return actions if np.isfinite(actions).all() else None


@contextmanager
def _like_a_worker() -> Iterator[None]:
    """Keep torch to one thread, so that the answers do not depend on how many cores there are."""
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


def _close(ours: Floats, theirs: Floats, tolerance: float) -> bool:
    return Answers(ours.ravel().tolist(), tolerance) == Answers(theirs.ravel().tolist(), tolerance)
