"""A path as an argument of a command."""

from argparse import ArgumentTypeError
from pathlib import Path


def typed_path(text: str) -> Path:
    """Expand `~`. An empty path, as from an unset variable, would be the current folder."""
    if not text.strip():
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()
