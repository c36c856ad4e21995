"""The ways a command fails, each with its exit code."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_DEVICE_TROUBLE = re.compile(
    r"(CUDA|HIP|XPU|GPU|device|backend|ran|is) out of (\w+ )?memory"
    r"|(CUDA|HIP|cuDNN|NCCL) (error|fail)"
    r"|CU(BLAS|DNN)_STATUS|CUDA_ERROR|RESOURCE_EXHAUSTED|bad_alloc|\bOOM\b"
    r"|(can't|cannot|could not|failed to|unable to|trying to) allocate",
    re.IGNORECASE,
)
"""How allocators and drivers word their errors, most of which are plain `RuntimeError`s."""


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


def is_device_outage(error: BaseException | None) -> bool:
    """Whether an error, or one that caused it, comes of a lack of memory or a failed device."""
    while error is not None:
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & {
            "MemoryError",
            "OutOfMemoryError",
            "AcceleratorError",
            "ResourceExhaustedError",
        }:
            return True
        if _DEVICE_TROUBLE.search(str(error)):
            return True
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return False
