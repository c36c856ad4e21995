"""`suite=gym`: an environment from Gymnasium's registry."""

from typing import Any

from pydantic import PositiveInt, validate_call

from provael.suites.gym import registry
from provael.suites.gym.environment import EnvironmentSuite


class GymSuite(EnvironmentSuite):
    """The environment that `gymnasium.make(id, **kwargs)` builds.

    Args:
        absolute_actions: Whether actions are positions to go to, which Gymnasium does not say.
    """

    @validate_call
    def __init__(
        self,
        id: str,
        kwargs: dict[str, Any] | None = None,
        success: str | None = None,
        success_steps: PositiveInt = 1,
        readings: dict[str, list[int]] | None = None,
        watch: str | None = None,
        absolute_actions: bool = False,
    ) -> None:
        self._entry, self._kwargs = registry.find(id), kwargs or {}
        super().__init__("gym", self._entry.id, success, success_steps, readings or {}, watch)
        self.spec = self.spec.model_copy(update={"absolute_actions": absolute_actions})

    def _make(self) -> registry.Environment:
        own = self._kwargs.get("max_episode_steps") or self._entry.max_episode_steps or 0
        longer = self._horizon if 0 < own < self._horizon else None
        return registry.make(self._entry, self._kwargs, longer)
