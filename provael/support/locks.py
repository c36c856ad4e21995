"""Lock files, which also work on a file system that has no `flock`, as on some clusters."""

import errno
import logging
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from provael.errors import InputError

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_LEASE_SECONDS = 20.0
"""A lease is taken over once its holder has not renewed it for this long."""
_SILENT_SECONDS, _REMINDER_SECONDS = 2.0, 300.0
_log = logging.getLogger(__name__)


class LockBusyError(InputError):
    """Another process still holds a lock, and the time to wait for it is up."""


@contextmanager
def locked(path: Path, patience: float = 120.0) -> Iterator[None]:
    """Hold the lock file `path`. A wait of more than a moment is announced.

    Without `flock`, the lock is a lease: a file beside `path` that its holder keeps renewing, so
    that one left by a process killed on another machine expires. filelock's own fallback does not
    serve, since it never reclaims such a file, nor the empty one that `flock` leaves behind.

    Args:
        patience: How many seconds to wait. With `math.inf`, for as long as the holder lives. Unless
            it is 0, the wait for a lease is long enough for that to expire.

    Raises:
        LockBusyError: The lock is still held after that.
    """
    lease = path.absolute().with_name(f"{path.name}.lease")
    with ExitStack() as held:
        try:
            held.enter_context(_holding(FileLock(path, fallback_to_soft=False), patience, ""))
            needs_lease = lease.exists()  # Its holder may be on a machine that lacks flock.
        except OSError as error:
            if not (needs_lease := error.errno in _NO_FLOCK):
                raise
        if needs_lease:
            remedy = f" If none does, on any machine, remove it: rm {shlex.quote(str(lease))}"
            lock = SoftFileLease(lease, lease_duration=_LEASE_SECONDS)
            patience = patience and max(patience, 1.25 * _LEASE_SECONDS)
            held.enter_context(_holding(lock, patience, remedy))
        yield


@contextmanager
def _holding(lock: BaseFileLock, patience: float, remedy: str) -> Iterator[None]:
    deadline, silence = time.monotonic() + patience, _SILENT_SECONDS
    while True:
        with suppress(Timeout):
            lock.acquire(timeout=max(0.0, min(silence, deadline - time.monotonic())))
            break
        if time.monotonic() >= deadline:
            raise LockBusyError(f"Another process holds the lock {lock.lock_file}.{remedy}")
        _log.warning(
            "Waiting for another process that holds the lock %s.%s", lock.lock_file, remedy
        )
        silence = _REMINDER_SECONDS
    try:
        yield
    finally:
        lock.release()
