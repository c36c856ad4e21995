"""A humanoid that must stand through pushes."""

from provael.suites.humanoid.suite import HumanoidSuite

__all__ = ["HumanoidSuite"]
