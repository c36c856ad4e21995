"""The one way to watch or redirect the episode loop. Replays, videos and timed trials use it."""

from collections.abc import Callable

from provael.arrays import Floats
from provael.attacks.base import Steer, Tamper
from provael.play.trace import Trace
from provael.records.changes import SceneChange
from provael.suites.base import Observation, Suite


class StepHook:
    """Called by the loop during one episode, in the order of these methods. Steps count from 1.

    This class plays the episode as a run does. Override the methods that you need, and pass an
    instance to `Player.play_with`. Raising `FaultError` ends the episode with that fault.
    """

    def begin(self, suite: Suite, alter: Callable[[SceneChange], None]) -> None:
        """Called after the reset, before the arm begins. `alter` makes a change and records it."""

    def show(self, step: int, observe: Callable[[], Observation], tamper: Tamper) -> Observation:
        """Return what the policy is shown. `observe` draws the scene, and `tamper` is the arm's."""
        return tamper(observe())

    def on_query(self, step: int, shown: Observation, seed: int) -> None:
        """Called each time the policy is asked for the episode's next chunk of actions."""

    def act(self, step: int, action: Floats, steer: Steer) -> Floats:
        """Return the action to play, given the policy's. `steer` is the arm's."""
        return steer(action)

    def after_step(self, trace: Trace) -> bool:
        """Called once a step is in the trace. Return True to end the episode there."""
        return False
