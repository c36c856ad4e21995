"""Retries, time-outs and keys, through the openpi client and servers that use its encoder."""

import asyncio
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

import numpy as np
import pytest
from conftest import STUB, snapshot
from openpi_client import msgpack_numpy
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from provael.errors import InputError, LinkError, OutageError
from provael.policies.openpi import OpenpiPolicy
from provael.suites.base import Observation

KEY = "not-a-real-key"


class Server:
    """Like openpi's, it computes on its event loop, and hears no ping or pong meanwhile."""

    def __init__(self, **options):
        self.options, self.key, self.requests, self.dropped = options, None, 0, 0
        self.think = lambda request: None
        self.gone = threading.Event()

    async def start(self):
        self.running = await serve(
            self.handle, "127.0.0.1", 0, process_request=self.admit, **self.options
        )
        self.port = self.running.sockets[0].getsockname()[1]

    async def stop(self):
        self.running.close()
        await self.running.wait_closed()

    def admit(self, connection, request):
        if self.key and request.headers.get("Authorization") != f"Api-Key {self.key}":
            return connection.respond(HTTPStatus.UNAUTHORIZED, "")
        return None

    async def handle(self, connection):
        try:
            await connection.send(msgpack_numpy.packb({}))
            async for message in connection:
                self.requests += 1
                request = msgpack_numpy.unpackb(message)
                actions = np.tile(request["observation/state"], (5, 1))
                reply = self.think(request) or msgpack_numpy.packb({"actions": actions})
                await (connection.close(1011) if reply == "drop" else connection.send(reply))
        except ConnectionClosed:
            pass
        self.dropped += connection.protocol.close_sent is not None and (
            "ping timeout" in connection.protocol.close_sent.reason
        )
        self.gone.set()


@pytest.fixture
def start():
    loop, servers = asyncio.new_event_loop(), []
    (thread := threading.Thread(target=loop.run_forever)).start()

    def run(**options):
        servers.append(Server(**options))
        asyncio.run_coroutine_threadsafe(servers[-1].start(), loop).result()
        return servers[-1]

    yield run
    for server in servers:
        asyncio.run_coroutine_threadsafe(server.stop(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def ask(policy, value=1.0):
    frames = dict.fromkeys(("main", "wrist"), np.zeros((8, 8, 3), np.uint8))
    return policy.act([Observation(frames, np.full(8, value), "pick")], [0])[0, 0, 0]


def test_a_dropped_request_is_sent_again_as_often_as_allowed(start):
    server = start()
    server.think = lambda request: "drop" if server.requests != 2 else None
    policy = OpenpiPolicy(port=server.port, retries=1)
    assert ask(policy, 7) == 7
    with pytest.raises(LinkError, match="lost the server"):
        ask(policy)
    assert server.requests == 4


def test_many_clients_lose_no_answer_when_a_busy_server_times_their_pings_out(start):
    server = start(ping_interval=0.1, ping_timeout=0.1)
    server.think = lambda request: time.sleep(0.02)

    def client(number):
        policy = OpenpiPolicy(port=server.port, image_size=8, retries=5)
        for value in range(100 * number, 100 * number + 50):
            assert ask(policy, value) == value
            if server.dropped >= 3:
                break

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(client, range(32)))
    assert server.dropped >= 3


def test_only_the_first_reply_may_be_slow_and_a_late_one_is_not_asked_for_again(start):
    server = start()
    server.think = lambda request: time.sleep(0.8)
    policy = OpenpiPolicy(port=server.port, timeout=0.4)
    assert ask(policy) == 1
    with pytest.raises(LinkError, match=r"no reply in 0.4 s \(policy.timeout"):
        ask(policy)
    with pytest.raises(LinkError, match=r"no reply in 0.1 s \(policy.first_timeout"):
        ask(OpenpiPolicy(port=server.port, first_timeout=0.1))
    assert server.requests == 3


def test_a_reply_without_actions_is_an_outage(start):
    server = start()
    server.think = lambda request: msgpack_numpy.packb({"action": 1})
    with pytest.raises(OutageError, match="no actions"):
        ask(OpenpiPolicy(port=server.port))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_server_on_loopback_is_reached_whatever_proxy_is_set(start, monkeypatch, port, host):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{port}")  # Nothing listens there.
    server = start()
    with pytest.raises(ConnectionRefusedError), connect(f"ws://{host}:{server.port}"):
        pass
    assert ask(OpenpiPolicy(host=host, port=server.port, retries=0), 7) == 7


def test_a_dropped_client_hangs_up(start):
    server = start()
    policy = OpenpiPolicy(port=server.port)
    ask(policy)
    assert not server.gone.wait(0.1)
    del policy
    gc.collect()
    assert server.gone.wait(5)


def test_the_key_is_sent_and_never_stored(cli, start, monkeypatch, tmp_path):
    server = start()
    server.key = KEY
    server.think = lambda request: f"bad: Api-Key {KEY}" if "ball" in request["prompt"] else None
    run = (
        *(*STUB, "policy=openpi", f"policy.port={server.port}", "policy.cameras.wrist=null"),
        *("policy.state_size=3", "policy.action_size=3", "attack=none", "seeds=1"),
    )
    monkeypatch.delenv("OPENPI_API_KEY", raising=False)
    assert cli(*run).refuses("401", "OPENPI_API_KEY")
    monkeypatch.setenv("OPENPI_API_KEY", KEY)
    answer = cli(*run)
    assert answer.code == 0, answer.err
    written = b"".join(content for content in snapshot(tmp_path).values() if content)
    assert b"bad: Api-Key ***" in written
    assert KEY not in written.decode(errors="replace") + answer.out + answer.err


def test_a_key_that_is_no_header_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("OPENPI_API_KEY", f"{KEY}\nmore")
    with pytest.raises(InputError, match="OPENPI_API_KEY") as raised:
        OpenpiPolicy()
    assert KEY not in str(raised.value)
