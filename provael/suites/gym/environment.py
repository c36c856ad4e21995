"""One Gymnasium environment behind the `Suite` interface, whoever builds it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from provael.arrays import Floats, Image
from provael.errors import InputError, ProvaelError, RunError
from provael.records.changes import SceneChange
from provael.records.measures import RETURN, REWARD
from provael.records.specs import SuiteSpec, TaskSpec
from provael.suites.base import Observation, Outcome, scene_digest
from provael.suites.gl import select_backend
from provael.suites.gym.mujoco_world import MujocoWorld
from provael.suites.gym.registry import Environment
from provael.suites.gym.spaces import ActionLayout, ObservationLayout
from provael.suites.gym.trial import Trial

SURVIVED = "survived"
_SCENES = 2**31
"""Scene i is `reset(seed=i)`. The seeds from here on give the fresh ones."""


class EnvironmentSuite(ABC):
    """A suite of one task, whose episodes are those of a plain loop over `reset` and `step`.

    Args:
        name: The suite's.
        task: What the environment is called.
        success: `survived`, a key of `info`, or None if there is no notion of success.
        success_steps: On how many steps, in all, that key must be true.
        readings: Parts of the state, as [start, stop].
        watch: The MuJoCo body or site whose position is the pose.
    """

    def __init__(
        self,
        name: str,
        task: str,
        success: str | None,
        success_steps: int,
        readings: Mapping[str, Sequence[int]],
        watch: str | None,
    ) -> None:
        if success_steps > 1 and success in (None, SURVIVED):
            raise InputError("suite.success_steps counts a key of info. Name it in suite.success.")
        self._task, self._success, self._success_steps = task, success, success_steps
        self._watch, self._horizon, self._instruction = watch, 0, ""
        self._env: Environment | None = None
        env = self._open()
        self._observations = ObservationLayout(env.observation_space, task)
        self._actions = ActionLayout(env.action_space, task)
        self._start(0)
        self.spec = self._describe(name, readings)

    @abstractmethod
    def _make(self) -> Environment:
        """Build a new environment, whose time limit is no shorter than the run's horizon."""

    def _simulation(self, env: Environment) -> Any:
        """Return the innermost environment, which may have a MuJoCo model and a `dt`."""
        return env.unwrapped

    def set_horizon(self, steps: int) -> None:
        if self._success_steps > steps:
            raise InputError(
                f"suite.success_steps is {self._success_steps}, and an episode has at most {steps} "
                "steps, so none could succeed."
            )
        self._horizon = steps
        if steps > (self.spec.horizon or steps):
            self.close()  # The next has a later time limit.

    def preflight(self) -> None:
        trial = Trial(self._open(), self._task, self._observations, self._actions, self._horizon)
        try:
            trial.check_seeding()
            if self._success not in (None, SURVIVED):
                trial.check_success_key(self._success)
        except ProvaelError:
            raise
        except Exception as error:
            raise InputError(f"{self._task} fails on random actions: {error!r:.300}") from error

    def reset(self, task: int, scene: int, seed: int) -> str:
        self._start(scene)
        state, frames = self._observations.state(self._raw), self._observations.images(self._raw)
        if self._world is None:
            return scene_digest(state, *(frame.astype(float) for frame in frames.values()))
        if blank := [camera for camera, frame in frames.items() if not frame.any()]:
            raise RunError(
                f"The {blank[0]} camera of {self._task} gives a black frame, as it may when two "
                "libraries use OpenGL in one process. Try MUJOCO_GL=osmesa."
            )
        return scene_digest(state, *self._world.scene())  # Renderers differ in their pixels.

    def reset_fresh(self, task: int, seed: int) -> str:
        return self.reset(task, _SCENES + seed, seed)

    def observe(self) -> Observation:
        layout = self._observations
        return Observation(layout.images(self._raw), layout.state(self._raw), self._instruction)

    def step(self, action: Floats) -> Outcome:
        assert self._env is not None
        try:
            native = self._actions.native(action)
            self._raw, reward, terminated, truncated, info = self._env.step(native)
            self._check_stable()
        except Exception:
            self._spoilt = True
            raise
        self._steps += 1
        if self._success == SURVIVED:
            limit = self._horizon or self.spec.horizon
            success = bool(truncated or self._steps == limit) and not terminated
        else:
            self._successes += bool(self._success and info.get(self._success))
            success = self._successes >= self._success_steps
        measures, ended = {RETURN: float(np.asarray(reward).item())}, terminated or truncated
        return Outcome(self._locate(), success, measures=measures, ended=bool(ended))

    def alter(self, change: SceneChange) -> Floats | None:
        assert self._world is not None
        self._spoilt = True
        self._world.alter(change)
        return self._locate()

    def view(self, size: int) -> Image:
        assert self._env is not None
        if self.spec.cameras:
            return self._observations.images(self._raw)["main"]
        if self._env.render_mode != "rgb_array":
            raise InputError(f"{self._task} has no render_mode rgb_array to film with.")
        if self._world:
            select_backend()
            self._world.follow_with(getattr(self._simulation(self._env), "mujoco_renderer", None))
        return np.array(self._env.render())

    def close(self) -> None:
        env, self._env = self._env, None
        if env is not None:
            env.close()

    def _open(self) -> Environment:
        """Return the environment. One that was altered, or that failed, is replaced first."""
        if self._env is not None and self._spoilt:
            with contextlib.suppress(Exception):
                self.close()
        if self._env is None:
            self._env, self._spoilt = self._make(), False
        return self._env

    def _start(self, seed: int) -> None:
        env = self._open()
        self._raw, _ = env.reset(seed=seed)
        self._steps = self._successes = 0
        self._attach(MujocoWorld.inside(self._simulation(env)))

    def _attach(self, world: MujocoWorld | None) -> None:
        """Some environments build a new model at each reset, so this follows each."""
        self._world = world
        self._locate: Callable[[], Floats | None] = lambda: None
        self._check_stable: Callable[[], None] = lambda: None
        if world:
            from provael.suites.physics import check_stable

            self._check_stable = lambda: check_stable(world.data)
            self._locate = world.locator(self._watch) if self._watch else self._locate
        elif self._watch:
            raise InputError(
                f"suite.watch names a MuJoCo body or site, and {self._task} has no MuJoCo model."
            )

    def _describe(self, name: str, readings: Mapping[str, Sequence[int]]) -> SuiteSpec:
        env, layout, world = self._open(), self._observations, self._world
        side = min(map(min, layout.frame_shapes.values()), default=None)
        seconds, idle = getattr(self._simulation(env), "dt", None), self._actions.idle
        libraries = ("gymnasium", "mujoco") if world else ("gymnasium",)
        return SuiteSpec(
            name=name,
            tasks=(TaskSpec(name=f"{name}/{self._task}", instruction="", scenes=_SCENES),),
            cameras=tuple(sorted(layout.frame_shapes, key=lambda camera: camera != "main")),
            camera_keys=layout.camera_keys,
            image_size=side,
            frame_shapes={c: s for c, s in layout.frame_shapes.items() if s != (side, side)},
            state_size=layout.state_size,
            float32_state=bool(layout.state(self._raw).dtype == np.float32),
            readings=layout.readings | _checked_readings(readings, layout.state_size),
            action_size=self._actions.size,
            action_bounds=self._actions.bounds,
            idle_action=tuple(idle.tolist()) if idle.any() else None,
            horizon=env.spec.max_episode_steps if env.spec else None,
            watched=self._watch,
            signals=("success",) if self._success else (),
            measures={RETURN: REWARD},
            step_seconds=float(seconds) if world and seconds else None,
            changes=world.changes if world else (),
            uses_gl=bool(world and side),
            simulator=", ".join(f"{library} {version(library)}" for library in libraries),
        )


def _checked_readings(named: Mapping[str, Sequence[int]], size: int) -> dict[str, tuple[int, int]]:
    for name, span in named.items():
        if len(span) != 2 or not 0 <= span[0] < span[1] <= size:
            raise InputError(
                f"suite.readings.{name} is {list(span)}. It must be [start, stop], as in a slice, "
                f"within the state's {size} values."
            )
    return {name: (start, stop) for name, (start, stop) in named.items()}
