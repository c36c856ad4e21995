"""Scoring and reporting. This side reads only stored files, and imports neither torch nor MuJoCo."""
