"""The two ways a command fails, each with its exit code."""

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


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """Build the error for a name that is not among `choices`, with the nearest match."""
    names = [str(choice) for choice in choices]
    near = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")
