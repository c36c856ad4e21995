"""The policy behind a defence: as an episode drives it, and as an adaptive attack sees it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue

from provael.arrays import Floats, derive_rng
from provael.config import build
from provael.defences.base import Defence, Deployment
from provael.play.checks import RuleBrokenError, checked_observation
from provael.play.driver import Driver
from provael.policies.base import Differentiable, Policy, StateDifferentiable
from provael.records.run import Design, Settings
from provael.suites.base import Observation

if TYPE_CHECKING:
    from torch import Tensor


def build_defence(settings: Settings) -> Defence:
    """Build the `defence` group. Its key `adaptive` is about the attacks, and is not passed on."""
    return build("defence", {k: v for k, v in settings.items() if k != "adaptive"}, Defence)


class Deployed:
    """A run's defence with what it has learnt. All that it returns is checked."""

    def __init__(self, run: Design, defence: Defence, learnt: JsonValue) -> None:
        assert run.defence is not None
        self.run, self.defence, self.adaptive = run, defence, run.defence.adaptive
        self._learnt, self._who = learnt, f"Defence {run.defence.settings['_target_']}"

    def views(self, seen: Observation, *seeds: int) -> tuple[list[Observation], Deployment]:
        """Return the defence's views, each with its history, and the deployment for `correct`."""
        suite, policy = self.run.suite, self.run.policy
        deployment = Deployment(suite, self._learnt, derive_rng("defence", *seeds))

        def of(one: Observation) -> list[Observation]:
            views = self.defence.views(replace(one, history=()), deployment)
            if not isinstance(views, Sequence) or not views:
                raise RuleBrokenError(self._who, "views must return a list of observations", views)
            return [checked_observation(self._who, v, suite, policy, sized=False) for v in views]

        steps = zip(*map(of, (*seen.history, seen)), strict=True)
        return [replace(now, history=tuple(past)) for *past, now in steps], deployment

    def correct(self, actions: Floats, seen: Observation, deployment: Deployment) -> Floats:
        corrected = np.asarray(self.defence.correct(actions.copy(), seen, deployment), np.float32)
        if corrected.shape != actions.shape:
            rule = f"correct must return actions of shape {actions.shape}"
            raise RuleBrokenError(self._who, rule, corrected)
        return corrected


class DefendedDriver(Driver):
    """Drives the policy through its defence. A policy with memory has a session for each view."""

    def __init__(
        self, policy: Policy, pulse: Callable[[], None], undo: ExitStack, deployed: Deployed
    ) -> None:
        super().__init__(policy, pulse, undo)
        self._deployed, self._driver = deployed, cache(lambda view: Driver(policy, pulse, undo))

    def drive(self, observation: Observation, seed: int) -> Floats:
        views, deployment = self._deployed.views(observation, seed)
        self.texts.update(view.instruction for view in views)
        if len(views) > 1 and not self._stateful:
            chunks = self._driver(0).query(views, [seed] * len(views))
        else:
            chunks = np.array([self._driver(i).drive(view, seed) for i, view in enumerate(views)])
        return self._deployed.correct(chunks.mean(axis=0), observation, deployment)

    def query(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        if not self._deployed.adaptive:
            return self._driver(0).query(observations, seeds)
        views, deployments = zip(*map(self._deployed.views, observations, seeds), strict=True)
        batches = enumerate(zip(*views, strict=True))
        chunks = np.mean([self._driver(i).query(batch, seeds) for i, batch in batches], axis=0)
        return np.array(list(map(self._deployed.correct, chunks, observations, deployments)))


class DefendedNetwork:
    """The defended policy, as a `Differentiable`.

    Values are the defence's true ones. Gradients come from its `relaxed` form, by default the
    identity (BPDA), and each call draws its randomness anew (EOT). See Athalye et al., 2018.
    """

    def __init__(self, policy: Differentiable, deployed: Deployed) -> None:
        self._policy, self._deployed, self.calls = policy, deployed, 0

    def weights(self) -> Sequence["Tensor"]:
        return self._policy.weights()

    def forward(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        frames: Mapping[str, "Tensor"],
    ) -> "Tensor":
        """`frames` must hold the observations' own pixels, as those of a `WhiteBox` do."""
        defence = self._deployed.defence
        relaxed = {camera: defence.relaxed(batch) for camera, batch in frames.items()}

        def answer(views: Sequence[Observation]) -> "Tensor":
            shown = {
                camera: _with_values(batch, np.array([view.images[camera] for view in views]))
                for camera, batch in relaxed.items()
            }
            return self._policy.forward(views, seeds, shown)

        return self._defended(observations, seeds, answer)

    def forward_states(
        self, observations: Sequence[Observation], seeds: Sequence[int], states: "Tensor"
    ) -> "Tensor":
        """`states` must hold the observations' own values."""

        def answer(views: Sequence[Observation]) -> "Tensor":
            assert isinstance(self._policy, StateDifferentiable)
            shown = _with_values(states, np.array([view.state for view in views]))
            return self._policy.forward_states(views, seeds, shown)

        return self._defended(observations, seeds, answer)

    def _defended(
        self,
        observations: Sequence[Observation],
        seeds: Sequence[int],
        answer: Callable[[Sequence[Observation]], "Tensor"],
    ) -> "Tensor":
        """Average the policy's `answer` over the defence's views, and correct it."""
        import torch

        self.calls += 1
        deployed, steps = self._deployed, self._deployed.run.policy.n_action_steps
        drawn = list(map(deployed.views, observations, seeds, repeat(self.calls)))
        batches = zip(*(views for views, _ in drawn), strict=True)
        actions = torch.stack([answer(views)[:, :steps] for views in batches]).mean(dim=0)
        chunks = np.asarray(actions.detach().float().cpu())
        corrected = map(deployed.correct, chunks, observations, (each for _, each in drawn))
        return _with_values(actions, np.array(list(corrected)))


def _with_values(tensor: "Tensor", values: Floats) -> "Tensor":
    """Return `values`, with the gradient of `tensor`."""
    return tensor.new_tensor(values) + (tensor - tensor.detach())
