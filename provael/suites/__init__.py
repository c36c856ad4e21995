"""Simulators. Each is imported only when a run names it."""
