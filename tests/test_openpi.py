"""The client against loopback servers that use openpi's own encoder."""

import threading
import time

import numpy as np
import pytest
from conftest import STUB, journal, read
from openpi_client import image_tools, msgpack_numpy
from websockets.sync.server import serve

from provael.policies.openpi import OpenpiPolicy
from provael.suites.base import Observation

CLIENT = ("policy=openpi", "policy.cameras.wrist=null", "policy.state_size=3", "policy.timeout=1")
RUN = (*STUB, *CLIENT, "policy.action_size=3", "attack=none", "hydra.run.dir=run")


@pytest.fixture
def server():
    """It answers with the state as every action, and has `trouble` when told of the ball."""

    def handle(connection):
        connection.send(msgpack_numpy.packb({"name": "test"}))
        for message in connection:
            running.requests.append(request := msgpack_numpy.unpackb(message))
            match running.trouble if "ball" in request["prompt"] else None:
                case "error":
                    return connection.send("Traceback: out of memory")
                case "disconnect":
                    return None
                case "stall":
                    return time.sleep(1.5)
            actions = np.tile(request["observation/state"], (10, 1))
            connection.send(msgpack_numpy.packb({"actions": actions, "ms": np.float32(1)}))
        return None

    with serve(handle, "127.0.0.1", 0) as running:
        running.requests, running.trouble = [], None
        running.port = running.socket.getsockname()[1]
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running


def test_a_request_is_what_openpis_own_client_would_send(server):
    frames = np.random.default_rng(0).integers(256, size=(2, 256, 256, 3), dtype=np.uint8)
    seen = Observation({"main": frames[0], "wrist": frames[1]}, np.arange(8.0), "pick")
    policy = OpenpiPolicy(port=server.port)
    assert np.array_equal(policy.act([seen], [0]), np.tile(seen.state, (1, 5, 1)))
    policy._hang_up()
    (request,) = server.requests
    assert request["prompt"] == "pick"
    for key, frame in zip(("image", "wrist_image"), frames, strict=True):
        expected = image_tools.resize_with_pad(frame, 224, 224)
        assert np.array_equal(request[f"observation/{key}"], expected)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("error", "out of memory"), ("stall", "no reply"), ("disconnect", "lost")],
)
def test_trouble_is_a_fault_of_one_episode(cli, server, tmp_path, trouble, cause):
    server.trouble = trouble
    assert cli(*RUN, f"policy.port={server.port}", "seeds=1").code == 0
    faults = {episode["task"]: episode["fault"] for episode in journal(tmp_path / "run")}
    assert cause in faults.pop("stub/1")["message"]
    assert faults == {"stub/0": None, "stub/2": None}
    assert read("run/report.json")["results"][1]["task_success"] is None
    assert {result["policy_seed"] for result in read("run/report.json")["results"]} == {None}


def test_repeated_faults_stop_the_run_and_resuming_plays_them_again(cli, server, tmp_path):
    server.trouble = "disconnect"
    assert cli(*RUN, f"policy.port={server.port}").refuses("in a row", "resume", code=3)
    server.trouble = None
    assert cli(*RUN, f"policy.port={server.port}").code == 0
    assert [episode["fault"] for episode in journal(tmp_path / "run")] == [None] * 15


def test_no_server_and_too_short_a_chunk_are_found_first(cli, server, port):
    assert cli(*RUN, f"policy.port={port}", "policy.retries=1").refuses("cannot reach the server")
    assert cli(*RUN, f"policy.port={server.port}", "policy.n_action_steps=11").refuses("(10, 3)")
