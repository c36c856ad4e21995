"""Behaviour cloning for the bundled policy. Nothing here is imported by a run."""
