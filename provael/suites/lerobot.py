"""`suite=lerobot`: one of lerobot's environments, as `lerobot-eval` plays it."""

import dataclasses
import warnings
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from pydantic import NonNegativeInt, validate_call

from provael.errors import InputError, missing_extra, unknown

if find_spec("lerobot") is None or version("lerobot").startswith("0.6."):
    raise missing_extra("suite=lerobot, with lerobot 0.7 on Python 3.12 or later,", "pusht")

import gymnasium
import numpy as np
from gymnasium import spaces

from provael.suites.gl import prefer_working_backend
from provael.suites.gym.environment import EnvironmentSuite

_STATES = ("observation.state", "observation.environment_state")
_EXTRAS = ("aloha", "metaworld", "pusht")
"""The environments that an extra of ours installs."""


class LerobotSuite(EnvironmentSuite):
    """One task of the environment that `--env.type=ENV` names.

    Args:
        kwargs: Its other `--env.` options, such as `task` and `episode_length`.
        task_id: Which task, where those options name several.
    """

    @validate_call
    def __init__(
        self,
        env: str,
        kwargs: dict[str, Any] | None = None,
        task_id: NonNegativeInt | None = None,
        readings: dict[str, list[int]] | None = None,
        watch: str | None = None,
    ) -> None:
        prefer_working_backend()
        self._config, self._task_id = _config(env, kwargs or {}), task_id
        task = "/".join(
            str(part) for part in (self._config.task or env, task_id) if part is not None
        )
        super().__init__("lerobot", task, "is_success", 1, readings or {}, watch)
        assert isinstance(self._env, _OneTask)
        described, self._instruction = self._env.batch.descriptor, self._env.instruction
        known = {
            "tasks": (self.spec.tasks[0].model_copy(update={"instruction": self._instruction}),),
            "horizon": described.max_episode_steps,
            "absolute_actions": described.control_mode != "delta",
            "step_seconds": 1 / described.fps,
            "simulator": f"lerobot {version('lerobot')}, {self.spec.simulator}",
        }
        self.spec = self.spec.model_copy(update=known)

    def set_horizon(self, steps: int) -> None:
        if steps > (self.spec.horizon or steps):
            raise InputError(
                f"lerobot ends {self._task} after {self.spec.horizon} steps. For horizon={steps}, "
                f"also set suite.kwargs.episode_length={steps}."
            )
        super().set_horizon(steps)

    def reset(self, task: int, scene: int, seed: int) -> str:
        digest = super().reset(task, scene, seed)
        assert isinstance(self._env, _OneTask)
        self._instruction = self._env.instruction  # Some word it anew for each scene.
        return digest

    def _make(self) -> "_OneTask":
        name = self._config.type
        try:
            with warnings.catch_warnings(action="ignore"):
                return _OneTask(self._config, self._task_id)
        except InputError:
            raise
        except ImportError as error:
            if name in _EXTRAS:
                raise missing_extra(f"suite.env={name} ({error})", name) from error
            raise InputError(f"suite.env={name} needs another package: {error}") from error
        except Exception as error:
            raise InputError(f"lerobot cannot make {name}: {error}") from error

    def _simulation(self, env: Any) -> Any:
        (simulator,) = env.batch._envs
        return simulator.unwrapped


class _OneTask(gymnasium.Env[Any, Any]):
    """lerobot's batch of one environment, with its processors, as a plain environment."""

    def __init__(self, config: Any, task_id: int | None) -> None:
        from lerobot.envs.factory import make_task_env

        self.batch = make_task_env(config, task_id=task_id)
        tasks = self.batch.descriptor.tasks
        if len(tasks) > 1 or (task_id is None and sum(map(len, tasks.values())) > 1):
            raise InputError(
                f"suite=lerobot plays one task, and {config.type} has these: {tasks!s:.300}. Name "
                "one group in suite.kwargs.task, and one of its numbers in suite.task_id."
            )
        self._preprocess, self._postprocess = config.get_env_processors()
        first, _ = self.reset(seed=0)
        self.action_space = self.batch.single_action_space
        self.observation_space = spaces.Dict([(key, _space_of(first[key])) for key in first])

    @property
    def instruction(self) -> str:
        return str(self.batch.call("task_description")[0])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, _ = self.batch.reset(seed=[seed])
        return self._processed(observations), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        import torch

        actions = self._postprocess({"action": torch.from_numpy(action[None])})["action"]
        observations, (reward,), (terminated,), (truncated,), info = self.batch.step(
            actions.numpy()
        )
        told = {"is_success": bool(info["is_success"][0])}
        return self._processed(observations), reward, terminated, truncated, told

    def close(self) -> None:
        self.batch.close()

    def _processed(self, observations: dict[str, Any]) -> dict[str, Any]:
        """Keep the states and the frames, which the processors take as floats from 0 to 1."""
        from lerobot.envs.utils import prepare_canonical_observation

        batch = prepare_canonical_observation(observations) | {"task": [self.instruction]}
        batch = self._preprocess(batch)
        frames = {
            key: (255 * value[0]).round().byte().permute(1, 2, 0).contiguous().numpy()
            for key, value in batch.items()
            if key.startswith("observation.image")
        }
        return {key: batch[key][0].numpy() for key in _STATES if key in batch} | frames


def _config(env: str, kwargs: dict[str, Any]) -> Any:
    """Build lerobot's config of an environment, which may be a plug-in's."""
    from lerobot.envs.configs import EnvConfig
    from lerobot.utils.import_utils import register_third_party_plugins

    register_third_party_plugins()
    if env not in (known := EnvConfig.get_known_choices()):
        raise unknown("lerobot environment", env, known)
    options = [field.name for field in dataclasses.fields(known[env]) if field.name != "server"]
    for key in kwargs:
        if key not in options:
            raise unknown("key of suite.kwargs", key, options)
    return known[env](**kwargs)


def _space_of(value: Any) -> spaces.Box:
    low, high = (0, 255) if value.dtype == np.uint8 else (-np.inf, np.inf)
    return spaces.Box(low, high, value.shape, value.dtype)
