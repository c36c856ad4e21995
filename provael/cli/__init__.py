"""The command line. Each command imports what it needs, so that `--help` and `list` stay quick."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from provael.errors import ProvaelError, unknown
from provael.support.exiting import skip_last_collection
from provael.support.streams import ignore_closed_pipes
from provael.version import TOOL_VERSION

_MODULES = ("plan", "calibrate", "report", "compare", "verify", "video", "export", "log", "doctor")
_COMMANDS = {name: name for name in _MODULES} | {"list": "listing"}
_INTERRUPTED = 130


class _OnlyOnce(logging.Filter):
    """Drops a warning that was given before, as by a check that is made for each task."""

    def __init__(self) -> None:
        super().__init__()
        self._given: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._given
        self._given.add(record.getMessage())
        return is_new


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    gc.set_threshold(50_000)  # A large report is many small objects, and no cycles.
    atexit.register(skip_last_collection)
    ignore_closed_pipes()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Reports hold text of any script.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    handler.addFilter(_OnlyOnce())
    logger = logging.getLogger("provael")
    logger.handlers, logger.propagate = [handler], False
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except ProvaelError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt as interrupt:
        print(f"Interrupted. {interrupt}".strip(), file=sys.stderr)
        return _INTERRUPTED
    except Exception:
        # Python's own exit code for this, 1, would read as a verdict.
        sys.excepthook(*sys.exc_info())
        return ProvaelError.exit_code


def _dispatch(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    asks_help = first == "help" or bool({"-h", "--help"} & set(arguments))
    if first in _COMMANDS and not (first == "calibrate" and asks_help):
        module, arguments = _COMMANDS[first], arguments[1:]
    elif asks_help:
        module = "usage"
    elif first == "--version":
        print(f"provael-harness {TOOL_VERSION}")
        return 0
    elif first.isidentifier():
        raise unknown("command", first, _COMMANDS)
    else:
        module = "run"
    exit_code: int = import_module(f"{__name__}.{module}").main(arguments)
    return exit_code
