"""vla-eval's messages: maps in MessagePack, each with a type, a payload and a number."""

import time
from typing import Any

import numpy as np

from provael.arrays import Floats
from provael.errors import OutageError
from provael.policies.link import Link, server_error

PROTOCOL_VERSION = 1
Payload = dict[str, Any]


def message(kind: str, payload: Payload, number: int = 0) -> bytes:
    """Encode a message. The server's reply, if it makes one, repeats `number`."""
    import msgpack

    fields = {"type": kind, "payload": payload, "seq": number, "timestamp": time.time()}
    return bytes(msgpack.packb(fields, default=_pack))


def say_hello(link: Link) -> Payload:
    """Return the server's `hello`, which says what its model reads and emits."""
    link.send(message("hello", {"protocol_version": PROTOCOL_VERSION}))
    return _payload(link.receive(from_model=False), "hello", 0)


def ask_for_action(link: Link, observation: Payload, number: int) -> Floats:
    """Send an observation, and return the array that answers it."""
    link.send(message("observation", observation, number))
    reply = _payload(link.receive(), "action", number)
    try:
        return np.asarray(reply["actions" if "actions" in reply else "action"], np.float32)
    except (ValueError, TypeError, KeyError) as error:
        raise OutageError(f"the server's reply holds no action, only {list(reply)}") from error


def _payload(reply: bytes | str, kind: str, number: int) -> Payload:
    import msgpack

    try:
        fields = msgpack.unpackb(reply, object_hook=_unpack)
        got, payload = (fields["type"], fields["seq"]), dict(fields["payload"])
    except (ValueError, TypeError, KeyError) as error:
        raise OutageError(f"the reply is not in vla-eval's protocol: {reply!r:.80}") from error
    if got[0] == "error":
        raise server_error(payload.get("error"))
    if got != (kind, number):
        raise OutageError(f"the server is out of step: it sent {got}, not {(kind, number)}")
    return payload


def _pack(array: Floats) -> Payload:
    layout = {"dtype": array.dtype.str, "shape": array.shape}
    return {"__ndarray__": True, "data": array.tobytes(), **layout}


def _unpack(item: Payload) -> Any:
    if "__ndarray__" in item:
        return np.frombuffer(item["data"], item["dtype"]).reshape(item["shape"])
    return item
