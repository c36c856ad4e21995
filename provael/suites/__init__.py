"""Simulators. Each is imported only when a run names it."""

MUJOCO_PIN = "3.3.2"
"""Later releases draw LIBERO darker than policies' training data."""
