"""Any Gymnasium environment with continuous actions, as a suite of one task."""

from importlib.util import find_spec

from provael.errors import missing_extra

if find_spec("gymnasium") is None:
    raise missing_extra("This suite", "gym")

from provael.suites.gym.suite import GymSuite

__all__ = ["GymSuite"]
