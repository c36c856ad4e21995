"""Arms: the ways to alter what a policy receives."""
