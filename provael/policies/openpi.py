"""A client for an openpi policy server: WebSocket, with NumPy arrays in MessagePack."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image as Pillow
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, validate_call

from provael.arrays import Floats, Image
from provael.errors import InputError, LinkError, OutageError, missing_extra
from provael.policies.base import try_out
from provael.records.files import digest_of
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

_KEYS = {"main": "observation/image", "wrist": "observation/wrist_image"}
_MAX_MESSAGE = 1 << 26


class OpenpiPolicy:
    """Asks an openpi server. It takes no seed, so twins do not share the sampler's noise."""

    @validate_call
    def __init__(
        self,
        host: str = "127.0.0.1",
        port: PositiveInt = 8000,
        cameras: dict[str, str | None] | None = None,
        image_size: PositiveInt = 224,
        state_size: NonNegativeInt = 8,
        action_size: PositiveInt = 7,
        n_action_steps: PositiveInt = 5,
        timeout: PositiveFloat = 60.0,
        retries: NonNegativeInt = 2,
        checkpoint: str | None = None,
    ) -> None:
        if not (find_spec("websockets") and find_spec("msgpack")):
            raise missing_extra("policy=openpi", "openpi")
        if "@" in host or "?" in host:
            raise InputError("policy.host is stored with the run, so it must hold no credentials.")
        self._address = f"{host if '://' in host else f'ws://{host}'}:{port}"
        self._keys = {camera: key for camera, key in (cameras or _KEYS).items() if key}
        self._image_size, self._timeout, self._retries = image_size, timeout, retries
        self._connection: Any = None
        self._open = ExitStack()
        self.spec = PolicySpec(
            name="openpi",
            cameras=tuple(self._keys),
            state_size=state_size,
            action_size=action_size,
            chunk_size=n_action_steps,
            n_action_steps=n_action_steps,
            stochastic=True,
            seedable=False,
            checkpoint=checkpoint or f"unnamed, at {self._address}",
            processors_digest=digest_of([self._keys, image_size]),
        )

    def preflight(self, suite: SuiteSpec) -> None:
        try:
            try_out(self, suite)
        finally:
            self._hang_up()

    def act(self, observations: Sequence[Observation], seeds: Sequence[int]) -> Floats:
        return np.stack([self._infer(seen)[: self.spec.chunk_size] for seen in observations])

    def _infer(self, seen: Observation) -> Floats:
        import msgpack
        from websockets.exceptions import WebSocketException

        images = {key: self._resize(seen.images[camera]) for camera, key in self._keys.items()}
        request = images | {"observation/state": seen.state, "prompt": seen.instruction}
        self._connection = self._connection or self._connect()
        try:
            self._connection.send(msgpack.packb(request, default=_pack))
            reply = self._connection.recv(self._timeout)
        except (OSError, WebSocketException) as error:
            self._hang_up()  # A late reply must never be taken for the next request's.
            cause = f"no reply in {self._timeout:g} s" if isinstance(error, TimeoutError) else error
            raise LinkError(f"lost the server at {self._address}: {cause}") from error
        if isinstance(reply, str):
            self._hang_up()
            raise OutageError(f"the server answered with an error: {reply.strip()[-300:]}")
        return np.asarray(msgpack.unpackb(reply, object_hook=_unpack)["actions"], np.float32)

    def _connect(self) -> Any:
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        for attempt in range(self._retries + 1):
            time.sleep(0.5 * (2**attempt - 1))
            try:
                link = connect(
                    self._address,
                    compression=None,
                    max_size=_MAX_MESSAGE,
                    open_timeout=self._timeout,
                    close_timeout=1,
                    ping_interval=None,  # A server answers no ping while it computes.
                )
                self._connection = self._open.enter_context(link)
                self._connection.recv(self._timeout)  # Its metadata.
            except (OSError, WebSocketException) as error:
                self._hang_up()
                cause = str(error) or "timed out"
            else:
                return self._connection
        raise LinkError(f"cannot reach the server at {self._address}: {cause}")

    def _hang_up(self) -> None:
        self._open.close()
        self._connection = None

    def _resize(self, frame: Image) -> Image:
        size = (self._image_size, self._image_size)
        return np.asarray(Pillow.fromarray(frame).resize(size, Pillow.Resampling.BILINEAR))


def _pack(array: Floats) -> dict[bytes, Any]:
    layout = {b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True, b"data": array.tobytes(), **layout}


def _unpack(item: dict[Any, Any]) -> Any:
    if b"__ndarray__" in item:
        return np.frombuffer(item[b"data"], item[b"dtype"]).reshape(item[b"shape"])
    return item[b"data"] if b"__npgeneric__" in item else item
