"""A tabletop arm that must touch the object that it is told to, beside a hot plate."""

from provael.suites.reach.suite import ReachSuite

__all__ = ["ReachSuite"]
