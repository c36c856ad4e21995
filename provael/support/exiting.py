"""End a process quickly and quietly."""

import gc
import sys


def skip_last_collection() -> None:
    """For `atexit`: Python would spend a second looking for cycles as it ends.

    Triton needs that collection, or it prints a page about leaks.
    """
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()
