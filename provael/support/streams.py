"""Keep a run alive when whoever reads its output has gone, as after `| head`."""

import io
import os
import sys
from typing import Any


def ignore_closed_pipes() -> None:
    """From now on, drop what is written to standard output or error once its pipe has closed."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream.flush()
            raw = io.BufferedWriter(_Forgiving(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(raw, stream.encoding, stream.errors, None, True))


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:  # Child processes and C libraries share the descriptor.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            return super().write(data)
