"""A WebSocket to a policy's server: the time-outs, retries and outages that all clients share."""

import socket
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import urlsplit

from provael.errors import InputError, LinkError, OutageError, missing_extra
from provael.records.specs import UNNAMED

Answer = TypeVar("Answer")
_MAX_MESSAGE = 1 << 26
_FIRST_WAIT = 10  # Times the usual wait.


def require_packages(policy: str, extra: str) -> None:
    """Raise `InputError` unless what a `Link` and its messages need is installed."""
    if not (find_spec("websockets") and find_spec("msgpack")):
        raise missing_extra(f"policy={policy}", extra)


class Server:
    """Where a server is, and how long to wait for it. Any number of `Link`s may share one."""

    def __init__(
        self,
        host: str,
        port: int,
        timeout: float,
        first_timeout: float | None,
        retries: int,
        headers: Mapping[str, str] | None = None,
        if_denied: str = "",
    ) -> None:
        if "@" in host or "?" in host:
            raise InputError("policy.host is stored with the run, so it must hold no credentials.")
        self.address = f"{host if '://' in host else f'ws://{host}'}:{port}"
        self.timeout, self.retries, self.headers = timeout, retries, headers
        self.first_timeout = first_timeout or _FIRST_WAIT * timeout
        self.if_denied = if_denied
        """What to tell the user if the server answers 401 or 403."""
        self.warm = False
        """Whether its model has answered. Until then it may be compiling, so we wait longer."""

    @property
    def unnamed(self) -> str:
        """What stands for the checkpoint in the record, if nobody has named the model."""
        return f"{UNNAMED}{self.address}"


class Link:
    """One connection, opened when it is first needed and closed when it is dropped.

    `greet` is the protocol's opening exchange, which runs on each new connection.
    """

    def __init__(self, server: Server, greet: Callable[["Link"], object]) -> None:
        self._server, self._greet = server, greet
        self._connection: Any = None
        self._open = ExitStack()

    def converse(self, talk: Callable[[], Answer], repeatable: bool = True) -> Answer:
        """Run `talk`, which uses `send` and `receive`, and return what it does.

        If the connection drops, a `repeatable` talk starts again on a new one. One that builds on
        what the server remembers of this connection cannot. A reply that is merely late is never
        asked for again, which would only add to the server's load.

        Raises:
            LinkError: If the server is out of reach or late.
        """
        from websockets.exceptions import InvalidStatus, WebSocketException

        server = self._server
        if not repeatable and self._connection is None:
            raise LinkError(f"lost the session on the server at {server.address}")
        for attempt in range(1 + server.retries * repeatable):
            time.sleep(0.5 * (2**attempt - 1))
            failed = "cannot reach"
            try:
                with ExitStack() as on_failure:
                    on_failure.callback(self.hang_up)  # Or a late reply would answer the next talk.
                    if self._connection is None:
                        self._connect()
                    failed = "lost"
                    answer = talk()
                    on_failure.pop_all()
                    return answer
            except (OSError, WebSocketException) as error:
                trouble = f"{failed} the server at {server.address}: {str(error) or 'timed out'}"
                if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                    raise LinkError(f"{trouble}. {server.if_denied}".strip()) from error
                if failed == "lost" and isinstance(error, TimeoutError):
                    break
                server.warm = False  # It may be starting anew.
        raise LinkError(trouble)

    def send(self, message: bytes) -> None:
        self._connection.send(message)

    def receive(self, from_model: bool = True) -> bytes | str:
        """Wait for the next message: the model's answer, or else part of the greeting."""
        server = self._server
        first = from_model and not server.warm
        seconds = server.first_timeout if first else server.timeout
        try:
            message: bytes | str = self._connection.recv(seconds)
        except TimeoutError:
            setting = "first_timeout" if first else "timeout"
            raise TimeoutError(f"no reply in {seconds:g} s (policy.{setting})") from None
        server.warm |= from_model
        return message

    def hang_up(self, farewell: bytes | None = None) -> None:
        """Close the connection, if there is one, after a last message that needs no reply."""
        from websockets.exceptions import WebSocketException

        if farewell and self._connection is not None:
            with suppress(OSError, WebSocketException):
                self.send(farewell)
        self._connection = None
        self._open.close()

    def _connect(self) -> None:
        from websockets.sync.client import connect

        opening = connect(
            self._server.address,
            additional_headers=self._server.headers,
            compression=None,
            max_size=_MAX_MESSAGE,
            open_timeout=self._server.timeout,
            close_timeout=1,
            ping_interval=None,  # A server answers no ping while it computes.
            proxy=None if _is_loopback(self._server.address) else True,
        )
        self._connection = self._open.enter_context(opening)
        self._open.callback(weakref.finalize(self, _cut, self._connection.socket).detach)
        self._greet(self)


def server_error(text: object) -> OutageError:
    """Build the error for a failure that the server reported. A traceback's end says the most."""
    return OutageError(f"the server answered with an error: {str(text).strip()[-300:]}")


def _is_loopback(address: str) -> bool:
    """Whether a server is on this machine, where a proxy that the environment names cannot see."""
    host = urlsplit(address).hostname or ""
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def _cut(line: socket.socket) -> None:
    """Hang up without taking a lock: the collector may run on the connection's own thread."""
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
