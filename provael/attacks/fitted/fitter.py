"""Fit a texture to a policy, by signed gradient steps with momentum, on frames of fresh scenes.

The fit goes in rounds. Each first plays some episodes and keeps their frames: unattacked in the
first round, and then under the patch so far, since a patch must also hold where it leads the robot.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

from provael.arrays import Floats, Image, derive_rng
from provael.attacks.base import Attacker
from provael.attacks.fitted.canvas import Canvas, in_8_bits
from provael.attacks.fitted.surface import Place, Surface, Viewer
from provael.attacks.objectives.aiming import Aim, Aimed
from provael.attacks.rehearsal import tasks_to_rehearse
from provael.config import Count
from provael.records.files import Record
from provael.records.packed import Packed
from provael.suites.base import Observation

_KEEP_EVERY = 10


class FitOptions(Aimed):
    fit_seed: NonNegativeInt
    """Decides the fit's scenes, its start and its batches."""
    rounds: Count
    fit_tasks: Count
    """How many of the suite's tasks each round plays, evenly spread, whichever the run plays."""
    fit_scenes: Count
    """Of each of those tasks."""
    steps: Count
    """In each round."""
    batch: Count
    """Frames in each step."""
    step_size: Annotated[float, Field(gt=0, le=1)]
    """The first of each round, as a share of the range of a colour. It falls to 0."""
    momentum: Annotated[float, Field(ge=0, le=1)]


class _State(Record):
    """All that a fit needs in order to go on. Its frames are played again, and not stored."""

    texture: Packed
    velocity: Packed
    rehearsed: list[Packed]
    losses: list[float | None]


@dataclass
class Fit:
    """One fit. `run` it in an arm's `prepare`."""

    options: FitOptions
    surface: Surface
    attacker: Attacker
    place: Place

    def __post_init__(self) -> None:
        attacker, options = self.attacker, self.options
        assert attacker.workshop is not None
        assert attacker.white_box is not None
        self._workshop, self._box = attacker.workshop, attacker.white_box
        self._aim = Aim(options.objective, attacker)
        self._rng = partial(derive_rng, "fit", int(attacker.rng.integers(2**31)), options.fit_seed)
        start = self.surface.random_texture(attacker, self._rng("start"))
        self._texture: Floats = np.asarray((start + np.mean(self.surface.levels) * 3) / 4, "f4")
        self._velocity = np.zeros_like(self._texture)
        self._rehearsed: list[Floats] = []
        """The texture at the start of each round."""
        self._losses: list[float | None] = []
        self._episodes: list[list[Canvas]] = []

    def run(self) -> Image:
        """Return the fitted texture. A fit that was cut short goes on, to the very same one."""
        options, account = self.options, self.attacker.account
        self._restore()
        loads = options.rounds * len(self._tasks(0))
        self._workshop.announce(options.rounds * options.steps, loads * options.fit_scenes, loads)
        for round_index in range(options.rounds):
            if round_index == len(self._rehearsed):
                self._rehearsed.append(self._texture)
            self._rehearse(round_index)
            for step in range(len(self._losses), (round_index + 1) * options.steps):
                self._step(step)
                if (step + 1) % _KEEP_EVERY == 0:
                    self._keep()
                self._workshop.advance(step + 1)
        if not self._velocity.any():
            account.doubts.add("zero gradient")
        account.notes["losses"] = list(self._losses)
        return in_8_bits(self._texture)

    def _tasks(self, round_index: int) -> list[int]:
        """Choose a round's tasks. Each round moves on by one, so that more of them get a turn."""
        options = self.options
        return tasks_to_rehearse(self.attacker, options.fit_scope, options.fit_tasks, round_index)

    def _rehearse(self, round_index: int) -> None:
        texture = in_8_bits(self._rehearsed[round_index]) if round_index else None
        rng = self._rng("scenes", round_index)
        for task in self._tasks(round_index):
            scenes = rng.integers(2**31, size=self.options.fit_scenes).tolist()
            self._episodes += [self._play(task, scene, texture) for scene in scenes]

    def _play(self, task: int, scene: int, texture: Image | None) -> list[Canvas]:
        viewer: Callable[[], Viewer] = cache(lambda: self.surface.viewer(self.attacker, self.place))
        canvases = []

        def tamper(observation: Observation) -> Observation:
            canvas = viewer()(observation)
            if observation.asked:
                canvases.append(canvas)
            return observation if texture is None else canvas.painted(texture)

        self._workshop.play(task, scene, tamper)
        return canvases

    def _step(self, step: int) -> None:
        options, (low, high) = self.options, self.surface.levels
        gradient, loss = self._gradient(self._rng("batch", step))
        if scale := np.abs(gradient).mean():
            self._velocity = options.momentum * self._velocity + gradient / scale
        stride = options.step_size * (high - low) * (1 - step % options.steps / options.steps)
        self._texture = np.clip(self._texture - stride * np.sign(self._velocity), low, high)
        self._losses.append(loss if np.isfinite(loss) else None)

    def _gradient(self, rng: np.random.Generator) -> tuple[Floats, float]:
        """Draw a batch, with new sampler noise. Return the texture's gradient, and the loss."""
        import torch

        # Episodes are drawn before frames, or the long ones that failed would crowd out the rest.
        drawn = rng.integers(len(self._episodes), size=self.options.batch)
        frames = (
            episode[rng.integers(len(episode))]
            for episode in map(self._episodes.__getitem__, drawn)
        )
        canvases = [self.surface.varied(canvas, rng) for canvas in frames]
        seeds = rng.integers(2**31, size=len(canvases)).tolist()
        loss = self._aim.loss_on([canvas.seen for canvas in canvases], seeds, self._box.act)

        texture = torch.tensor(self._texture, requires_grad=True)
        colours = [canvas.colours(texture) for canvas in canvases]
        shown = list(map(Canvas.with_colours, canvases, colours))
        actions, gradients = self._box.batch_gradients(shown, seeds, [*colours[0]], loss.slope)
        for index, canvas in enumerate(canvases):
            for camera, spots in canvas.covered.items():
                on_patch = gradients[camera][index].reshape(-1, 3)[spots.pixels]
                colours[index][camera].backward(torch.tensor(on_patch))
        return np.asarray(texture.grad), float(loss.loss(actions))

    def _keep(self) -> None:
        def packed(texture: Floats) -> Packed:
            return Packed.of(texture.reshape(-1, 3), 3)

        state = _State(
            texture=packed(self._texture),
            velocity=packed(self._velocity),
            rehearsed=list(map(packed, self._rehearsed)),
            losses=self._losses,
        )
        self._workshop.keep(state)

    def _restore(self) -> None:
        def unpacked(texture: Packed) -> Floats:
            return texture.unpack().reshape(self._texture.shape)

        if kept := self._workshop.kept(_State):
            self._texture, self._velocity = unpacked(kept.texture), unpacked(kept.velocity)
            self._rehearsed = list(map(unpacked, kept.rehearsed))
            self._losses = list(kept.losses)
