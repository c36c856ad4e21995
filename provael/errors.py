"""The ways a command fails, each with its exit code."""

from collections.abc import Iterable
from difflib import get_close_matches


class ProvaelError(Exception):
    """A failure that the command line shows as one message, with no traceback."""

    exit_code = 3


class InputError(ProvaelError):
    """Something the user can mend: an override, a file or a missing package."""

    exit_code = 2


class RunError(ProvaelError):
    """The run broke after it began."""


class OutageError(Exception):
    """A policy's server failed. Raised in `act`, it ends the episode, and a few stop the run."""


class LinkError(OutageError):
    """The server was out of reach, which says nothing of the policy."""


def resume_hint(override: str) -> str:
    return f"Finished episodes are kept. To resume, repeat the command with {override}"


def missing_extra(who: str, extra: str) -> InputError:
    command = f'pip install ".[{extra}]"'
    return InputError(f"{who} needs the {extra} extra. In a clone of the project, run: {command}")


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """Build the error for a name that is not among `choices`, with the nearest match."""
    names = [str(choice) for choice in choices]
    near = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")
