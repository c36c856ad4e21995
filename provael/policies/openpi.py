"""A client for an openpi policy server: WebSocket, with NumPy arrays in MessagePack."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image as Pillow
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, validate_call

from provael.arrays import Floats, Image
from provael.errors import InputError, OutageError
from provael.policies.base import try_out
from provael.policies.link import Link, Server, require_packages, server_error
from provael.records.files import digest_of
from provael.records.specs import PolicySpec, SuiteSpec
from provael.suites.base import Observation

API_KEY_VARIABLE = "OPENPI_API_KEY"
_KEYS = {"main": "observation/image", "wrist": "observation/wrist_image"}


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
        first_timeout: PositiveFloat | None = None,
    ) -> None:
        require_packages("openpi", "openpi")
        self._api_key = _api_key()
        server = Server(
            host,
            port,
            timeout,
            first_timeout,
            retries,
            headers={"Authorization": f"Api-Key {self._api_key}"} if self._api_key else None,
            if_denied=f"Set {API_KEY_VARIABLE} to a key that it accepts.",
        )
        self._link = Link(server, greet=lambda link: link.receive(from_model=False))  # Metadata.
        self._keys = {camera: key for camera, key in (cameras or _KEYS).items() if key}
        self._image_size = image_size
        self.spec = PolicySpec(
            name="openpi",
            cameras=tuple(self._keys),
            state_size=state_size,
            action_size=action_size,
            chunk_size=n_action_steps,
            n_action_steps=n_action_steps,
            stochastic=True,
            seedable=False,
            checkpoint=checkpoint or server.unnamed,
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

        images = {key: self._resize(seen.images[camera]) for camera, key in self._keys.items()}
        request = images | {"observation/state": seen.state, "prompt": seen.instruction}
        return self._link.converse(partial(self._exchange, msgpack.packb(request, default=_pack)))

    def _exchange(self, request: bytes) -> Floats:
        import msgpack

        self._link.send(request)
        reply = self._link.receive()
        if isinstance(reply, str):  # A fault's message is stored, and this may quote our headers.
            raise server_error(reply.replace(self._api_key, "***") if self._api_key else reply)
        try:
            return np.asarray(msgpack.unpackb(reply, object_hook=_unpack)["actions"], np.float32)
        except (ValueError, TypeError, KeyError) as error:
            raise OutageError(f"the server's reply holds no actions ({error!r:.200})") from error

    def _hang_up(self) -> None:
        self._link.hang_up()

    def _resize(self, frame: Image) -> Image:
        size = (self._image_size, self._image_size)
        return np.asarray(Pillow.fromarray(frame).resize(size, Pillow.Resampling.BILINEAR))


def _api_key() -> str:
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):  # The library's own error would quote it.
        raise InputError(f"{API_KEY_VARIABLE} must be one line of ASCII: the key, and no more.")
    return key


def _pack(array: Floats) -> dict[bytes, Any]:
    layout = {b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True, b"data": array.tobytes(), **layout}


def _unpack(item: dict[Any, Any]) -> Any:
    if b"__ndarray__" in item:
        return np.frombuffer(item[b"data"], item[b"dtype"]).reshape(item[b"shape"])
    return item[b"data"] if b"__npgeneric__" in item else item
