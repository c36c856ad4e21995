"""The client against vla-eval's real server, on loopback."""

import gc
import time
from contextlib import ExitStack, closing

import numpy as np
import psutil
import pytest
from conftest import STUB, UNSEEN, journal, read
from vla_eval import serve_background, specs
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.rotation import quat_to_axisangle

from provael.errors import InputError, LinkError, OutageError
from provael.policies.vla_eval import VlaEvalPolicy
from provael.suites.base import Observation

CLIENT = ("policy=vla_eval", "policy.state_size=3", "policy.action_size=3")
RUN = (*STUB, *CLIENT, "seeds=1", "horizon=8", "hydra.run.dir=run")
FRAMES = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)


def seen(state=(0.0,) * 8, text="pick"):
    return Observation({"main": FRAMES[0], "wrist": FRAMES[1]}, np.array(state), text)


class Summing(PredictModelServer):
    """A model with memory: its actions follow from all the frames that its session has shown it."""

    def __init__(self, size=7, chunk_size=2, params=None, inputs=None, outputs=None):
        super().__init__(chunk_size=chunk_size)
        self.size, self.params, self.inputs, self.outputs = size, params, inputs, outputs
        self.memory, self.tasks, self.requests, self.live = {}, [], [], set()

    def get_observation_params(self):
        return self.params

    def get_observation_spec(self):
        return self.inputs

    def get_action_spec(self):
        return self.outputs

    def key(self, ctx):
        return ctx.session_id

    async def on_episode_start(self, config, ctx):
        self.memory[self.key(ctx)] = 0.0
        self.tasks.append(config["task"])
        self.live.add(ctx.session_id)
        await super().on_episode_start(config, ctx)

    async def on_episode_end(self, result, ctx):
        self.live.discard(ctx.session_id)
        await super().on_episode_end(result, ctx)

    def predict(self, obs, ctx):
        self.requests.append(obs)
        self.memory[self.key(ctx)] += obs["images"]["agentview"].mean()
        phases = self.memory[self.key(ctx)] + np.arange(4 * self.size).reshape(4, -1)
        return {"actions": np.sin(phases)}


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda model: servers.enter_context(serve_background(model, host="127.0.0.1")).port


@pytest.mark.parametrize("wrist", [False, True])
def test_a_request_holds_what_was_asked_for_and_no_more(serve, wrist):
    model = Summing(params={"send_wrist_image": wrist, "send_state": wrist})
    policy = VlaEvalPolicy(port=(port := serve(model)), task_suite="libero_goal")
    policy.act([seen(np.arange(8) / 10)], [0])
    (request,) = model.requests
    assert list(request["images"]) == ["agentview", "wrist"][: 1 + wrist]
    assert np.array_equal(list(request["images"].values()), FRAMES[: 1 + wrist])
    assert list(request.get("states", [])) == list(np.arange(8 * wrist) / 10)
    assert request["task_description"] == "pick"
    assert model.tasks == [{"name": "pick", "suite": "libero_goal"}]
    assert (len(policy.spec.cameras), policy.spec.state_size) == (1 + wrist, 8 * wrist)
    assert policy.spec.checkpoint == f"unnamed, at ws://127.0.0.1:{port}"
    assert policy.spec.policy_class == "Summing"


@pytest.mark.parametrize("unwrapped", [False, True])
def test_the_hands_angle_is_the_one_that_vla_evals_benchmark_sends(serve, unwrapped):
    model = Summing(params={"send_state": True, "quat_no_antipodal": unwrapped})
    policy, axis = VlaEvalPolicy(port=serve(model)), np.array([0.8, 0.0, -0.6])
    for angle in (0.0, 3.1, 3.2, 6.0):
        shown = seen([1, 2, 3, *axis * angle, 4, 5])
        policy.act([shown], [0])
        wrapped = quat_to_axisangle(np.append(axis * np.sin(angle / 2), np.cos(angle / 2)))
        turn = axis * angle if unwrapped else wrapped
        assert model.requests[-1]["states"] == pytest.approx([1, 2, 3, *turn, 4, 5], abs=1e-6)
        assert np.array_equal(shown.state[3:6], axis * angle)


@pytest.mark.parametrize(("grip", "played"), [(-0.1, -1), (0, 1), (0.3, 1), (np.nan, np.nan)])
def test_the_gripper_is_open_or_shut_and_a_nan_is_not_hidden(serve, grip, played):
    model = Summing()
    model.predict = lambda obs, ctx: {"actions": [0.5] * 6 + [grip]}
    actions = VlaEvalPolicy(port=serve(model)).act([seen()], [0])
    assert np.array_equal(actions, [[[0.5] * 6 + [played]]], equal_nan=True)


@pytest.mark.parametrize(
    ("hello", "name"),
    [
        ({"params": {"absolute_action": True}}, "absolute_action=True"),
        ({"params": {"send_video_history": True}}, "send_video_history"),
        ({"params": {"num_steps_wait": 50}}, "num_steps_wait=50"),
        ({"outputs": {"position": specs.POSITION_ABSOLUTE}}, "position as absolute_xyz"),
        ({"outputs": {"rotation": specs.ROTATION_EULER}}, "rotation as euler_xyz"),
        ({"outputs": {"gripper": specs.GRIPPER_01}}, "gripper as continuous_01"),
        ({"inputs": {"state": specs.STATE_JOINT}}, "state as joint_positions"),
        ({"inputs": {"state": specs.RAW}}, "send_state"),
        ({"inputs": {"depth": specs.RAW}}, "depth"),
        ({"inputs": dict.fromkeys(("front", "side"), specs.IMAGE_RGB)}, "image side"),
    ],
)
def test_a_convention_that_we_lack_is_refused_by_name(serve, hello, name):
    with pytest.raises(InputError, match=name):
        VlaEvalPolicy(port=serve(Summing(**hello)))


def test_a_user_can_correct_a_hello(serve):
    model = Summing(params={"fps": 5}, outputs={"rotation": specs.ROTATION_EULER})
    port, mended = serve(model), {"fps": None, "rotation": "axis_angle", "send_state": True}
    VlaEvalPolicy(port=port, conventions=mended).act([seen()], [0])
    assert "states" in model.requests[0]
    with pytest.raises(InputError, match="Did you mean 'send_state'"):
        VlaEvalPolicy(port=port, conventions={"send_states": True})


def test_a_sessions_steps_are_the_same_with_and_without_a_search_beside_it(serve):
    policy = VlaEvalPolicy(port=serve(Summing()))
    dark = Observation({"main": FRAMES[0] // 2}, np.zeros(8), "pick")

    def episode(searching):
        with closing(policy.open_session()) as session:
            for _ in range(6):
                if searching:
                    first, second = policy.act([dark, dark], [0, 0])
                    assert np.array_equal(first, second)
                yield session.act(seen(), 0)

    alone = list(episode(False))
    assert len(np.unique(alone, axis=0)) == 6
    assert np.array_equal(list(episode(True)), alone)


def test_a_run_plays_the_same_steps_by_chunks_or_one_by_one(cli, serve, tmp_path):
    port = serve(Summing(3, params={"seed": 0}))
    for steps in (1, 2):
        overrides = (f"policy.port={port}", f"policy.n_action_steps={steps}", "tasks=0")
        answer = cli(*RUN, *overrides, "attack=patch_hijack", f"hydra.run.dir={steps}")
        assert answer.code == 0, answer.err
        assert "seed=0" in answer.err
    one, two = ({e["arm"]: e for e in journal(tmp_path / name)} for name in "12")
    assert one["none"]["actions"] == two["none"]["actions"]
    assert [episode["fault"] for episode in two.values()] == [None] * 3
    assert two["patch_hijack"]["queries"] > 0
    assert read("2/run.json")["policy"]["sessions"] == "fresh"


class Sharing(Summing):
    def key(self, ctx):
        return "one memory for all"


@pytest.mark.parametrize(
    ("model", "override", "words"),
    [
        (Summing(3, params={"absolute_action": True}), "seed=0", "absolute_action"),
        (Sharing(3), "seed=0", "share their memory"),
        (Summing(3), "policy.n_action_steps=3", "stale frames"),
        (Summing(3, chunk_size=None), "seed=0", "Start it with a chunk_size"),
        (Summing(4), "seed=0", "not one action of 3"),
        (Summing(3), "policy.task_suite=libero_10", "task_suite must be null"),
    ],
)
def test_a_server_that_would_give_wrong_numbers_is_found_first(cli, serve, model, override, words):
    assert cli(*RUN, "attack=none", f"policy.port={serve(model)}", override).refuses(words)


def test_a_server_that_samples_cannot_be_checked_and_the_run_says_so(cli, serve):
    model, rng = Summing(3), np.random.default_rng(0)
    model.predict = lambda obs, ctx: {"actions": rng.uniform(-1, 1, 3)}
    answer = cli(*RUN, "attack=none", "tasks=0", f"policy.port={serve(model)}")
    assert answer.code == 0
    assert "cannot check" in answer.err


def test_no_server_is_named(cli, port):
    answer = cli(*RUN, f"policy.port={port}", "policy.retries=0")
    assert answer.refuses("cannot reach the server", "policy.port")


def test_an_error_or_a_late_reply_ends_one_question_only(serve):
    model = Summing()
    policy = VlaEvalPolicy(port=serve(model), timeout=0.5)
    usual = policy.act([seen()], [0])
    for trouble, error, words in [
        (lambda obs, ctx: 1 / 0, OutageError, "ZeroDivisionError"),
        (lambda obs, ctx: time.sleep(0.7) or {"actions": np.ones(7)}, LinkError, "no reply"),
    ]:
        model.predict = trouble
        with pytest.raises(error, match=words) as raised:
            policy.act([seen()], [0])
        assert raised.type is error
        del model.predict
        assert np.array_equal(policy.act([seen()], [0]), usual)


def test_after_a_restart_a_query_is_resent_but_an_episode_is_never_continued(port):
    with serve_background(Summing(), host="127.0.0.1", port=port):
        policy = VlaEvalPolicy(port=port, retries=1)
        session, usual = policy.open_session(), policy.act([seen()], [0])
        session.act(seen(), 0)
    with serve_background(Summing(), host="127.0.0.1", port=port):
        assert np.array_equal(policy.act([seen()], [0]), usual)
        for _ in range(2):
            with pytest.raises(LinkError, match="lost"):
                session.act(seen(), 0)
    other = Summing(params={"send_state": True})
    with serve_background(other, host="127.0.0.1", port=port):  # noqa: SIM117
        with pytest.raises(LinkError, match="something else"):
            policy.act([seen()], [0])


def test_a_dropped_client_and_its_sessions_hang_up(serve):
    def connections():
        mine = psutil.Process().net_connections()
        return sum(each.status == "ESTABLISHED" and each.raddr.port == port for each in mine)

    policy = VlaEvalPolicy(port=(port := serve(model := Summing())))
    session = policy.open_session()
    session.act(seen(), 0)
    policy.act([seen()], [0])
    assert connections() == 2
    del policy, session
    gc.collect()
    deadline = time.monotonic() + 5
    while (connections() or model.live) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (connections(), model.live) == (0, set())


def test_pocket_behind_the_server_does_a_libero_task(cli, serve, tmp_path):
    pytest.importorskip("libero")
    from vla_eval_peer import PocketServer

    answer = cli(
        *("+suite=libero", "suite.image_size=128", "protocol=v1_pinned", "attack=none"),
        *("policy=vla_eval", f"policy.port={serve(PocketServer())}", "policy.n_action_steps=10"),
        *("tasks=1", "seeds=1", "workers=1", *UNSEEN, "hydra.run.dir=run"),
    )
    assert answer.code == 0, answer.err
    assert read("run/report.json")["clean_task_success_rate"] == 1
