"""Scoring and reporting, from stored files alone. It imports neither torch nor MuJoCo."""
