"""The arguments of commands that name paths."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def typed_path(text: str) -> Path:
    """Expand `~`. An empty path, as from an unset variable, would be the current folder."""
    if not text.strip():
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def add_endpoint_flags(parser: ArgumentParser) -> None:
    """Let a command that reads stored runs score them by more endpoints."""
    parser.add_argument(
        "--endpoint",
        type=typed_path,
        action="append",
        default=[],
        metavar="FILE",
        help="also score by the endpoints that this file defines",
    )
    parser.add_argument("--config-dir", "-cd", type=typed_path, help="the folder of their plug-ins")
