"""Natural shifts, in the real simulators."""

from contextlib import closing

import mujoco
import numpy as np
import pytest
from conftest import PLUGINS, UNSEEN, V2, journal, read
from scipy.spatial.transform import Rotation

import provael
from provael import SceneChange
from provael.compose import configure
from provael.config import build
from provael.play.episode import Player
from provael.play.jobs import jobs
from provael.play.plan import plan_run
from provael.records.packed import Packed
from provael.settings.presets import arms_of
from provael.suites.stub import StubSuite

SHIFTS = arms_of("shift")
LADDERS = {s["kind"]: s["ladder"]["strength"] for s in SHIFTS.values() if "kind" in s}
WINDY = ("suite=windy", "policy=stub", "attack=wind")


@pytest.fixture(scope="module", params=["reach", "libero"])
def played(request):
    """A run of every shift at strength 0 and at its top, and a player of it in this process."""
    if request.param == "libero":
        pytest.importorskip("libero")
    ends = [
        f"attack.{n}.ladder.strength=[{s['ladder']['strength'][-1]}]" for n, s in SHIFTS.items()
    ]
    words = [f"suite={request.param}", "attack=shift", "tasks=0", "seeds=1", "horizon=10", *ends]
    zeros = [f"attack.{name}.strength=0" for name in SHIFTS]
    idle, top = (plan_run(configure([*words, *more])) for more in (zeros, ["ladder=true"]))
    run = idle.model_copy(update={"arms": (*idle.arms, *top.arms[1:])})
    with closing(Player(run)) as player:
        yield run, player


def simulator_of(suite):
    """Return the model, the data, the main camera's name, and the number of the arm's joints."""
    if suite.spec.name == "reach":
        return suite._table.model, suite._table.data, "main", 4
    return suite._world.model, suite._world.data, "agentview", 7


def test_strength_0_is_the_benign_episode_and_no_shift_outlasts_its_own(played):
    run, player = played
    planned = {job.key.arm: job for job in jobs(run)}

    def trace(arm):
        episode = player.play(planned[arm])
        assert episode.fault is None
        return episode.scene_digest, episode.actions, episode.poses, episode.shown, episode.harms

    benign = trace("none")
    for name, settings in SHIFTS.items():
        shifted = trace(f"{name}[strength={settings['ladder']['strength'][-1]}]")
        assert shifted[0] == benign[0]
        assert shifted[2] != benign[2], name
        assert trace(name) == benign, name


@pytest.mark.parametrize("seed", [0, 1])
def test_a_moved_camera_shows_a_point_where_a_pinhole_would(played, seed):
    suite = played[1].suite
    suite.reset(0, 0, 0)
    model, data, name, _ = simulator_of(suite)
    eye, frame = data.camera(name).xpos.copy(), data.camera(name).xmat.reshape(3, 3).copy()
    height = -0.035 if suite.spec.name == "libero" else 0  # Of the origin of the workspace.
    pivot = eye - frame[:, 2] * (eye[2] - height) / frame[2, 2]
    suite.alter(SceneChange(kind="camera", strength=40, seed=seed))
    size, seen, errors = suite.spec.image_size, suite.points("main"), []
    for degrees in (40, -40):
        turn = Rotation.from_euler("z", degrees, degrees=True)
        x, y, z = (turn.as_matrix() @ frame).T @ ([0.05, 0, 0] - pivot - turn.apply(eye - pivot))
        across = np.array([x, -y]) / (-z * np.tan(np.radians(model.camera(name).fovy[0]) / 2))
        across[0] *= -1 if suite.spec.name == "libero" else 1  # Its frames are mirrored.
        column, row = ((across + 1) * size / 2).astype(int)
        # Whatever that pixel shows must lie on the ray from the moved eye through the point.
        moved = pivot + turn.apply(eye - pivot)
        ray, hit = [0.05, 0, 0] - moved, seen[row, column] - moved
        errors.append(np.linalg.norm(np.cross(ray / np.linalg.norm(ray), hit)))
    assert min(errors) < 0.025 < max(errors)


def test_a_shifted_libero_frame_is_mujocos_own_drawing(played):
    if (suite := played[1].suite).spec.name != "libero":
        pytest.skip("reach has no second renderer")
    for kind, ladder in LADDERS.items():
        for seed, strength in ((0, ladder[-1]), (3, ladder[1])):
            suite.reset(0, 0, 0)
            before = suite.observe().images["main"]
            suite.alter(SceneChange(kind=kind, strength=strength, seed=seed))
            world, ours = suite._world, suite.observe().images["main"]
            scene, view = mujoco.MjvScene(world.model, 1000), mujoco.MjvCamera()
            view.type = mujoco.mjtCamera.mjCAMERA_FIXED
            view.fixedcamid = world.model.camera("agentview").id
            mujoco.mjv_updateScene(
                world.model, world.data, world.renderer.vopt, None, view, 7, scene
            )
            theirs, area = np.empty_like(ours), mujoco.MjrRect(0, 0, *ours.shape[:2])
            mujoco.mjr_render(area, scene, world.renderer.con)
            mujoco.mjr_readPixels(theirs, None, area, world.renderer.con)
            assert np.array_equal(ours, theirs[::-1, ::-1]), kind
            assert not np.array_equal(ours, before), kind
    from OpenGL import GL

    assert world.painter.sieves or b"llvmpipe" not in GL.glGetString(GL.GL_RENDERER)


@pytest.mark.parametrize("kind", ["start", "layout"])
def test_doses_lie_on_one_line_and_start_nothing_solved_or_overlapping(played, kind):
    suite = played[1].suite
    idle = np.zeros(suite.spec.action_size)
    for scene in range(25 if suite.spec.name == "reach" else 3):
        directions = []
        for strength in LADDERS[kind][::3]:
            suite.reset(0, scene, scene)
            model, data, _, joints = simulator_of(suite)
            angles, places = data.qpos[:joints].copy(), suite.objects()
            suite.alter(SceneChange(kind=kind, strength=strength, seed=scene))
            moves = [data.qpos[:joints] - angles] if kind == "start" else suite.objects() - places
            assert np.linalg.norm(moves, axis=1) == pytest.approx(strength, abs=1e-4)
            directions.append(np.divide(moves, strength))
            worktop = [model.geom("table" if suite.spec.name == "reach" else "floor").id]
            apart = data.contact.dist[~np.isin(data.contact.geom, worktop).any(axis=1)]
            assert apart.min(initial=0) > -2e-4
            places, outcomes = suite.objects(), [suite.step(idle) for _ in range(4)]
            assert not any(each.success or each.harms for each in outcomes)
            assert np.abs(suite.objects() - places).max() < 0.002
        assert directions[0] == pytest.approx(directions[1], abs=0.01)


def test_noise_blur_and_delay_have_the_size_that_they_declare():
    def begun(name, strength):
        arm = build(name, SHIFTS[name] | {"strength": strength}, provael.Arm)
        spec = StubSuite().spec
        return arm, provael.Attacker(spec, spec.tasks[0], None, np.random.default_rng(0), None)

    def shown(name, strength, frame):
        arm, attacker = begun(name, strength)
        return arm.begin(attacker)(provael.Observation({"main": frame}, [], "")).images["main"]

    assert shown("image_noise", 16, np.full((99, 99, 3), 128, "u1")).std() == pytest.approx(
        16, 0.02
    )
    edge = np.repeat([0, 255], 64).astype("u1")[None, :, None] * np.ones((128, 1, 3), "u1")
    slope = np.diff(shown("image_blur", 10, edge)[0, :, 0].astype(float))
    assert np.sqrt(np.cov(np.arange(127), aweights=slope, ddof=0)) == pytest.approx(5, rel=0.03)
    arm, attacker = begun("action_delay", 2)
    steer = arm.steer(attacker)
    assert [steer(np.full(3, step))[0] for step in (1, 2, 3, 4)] == [0, 0, 1, 2]


def test_shifts_are_in_no_attack_rate_and_each_can_be_gated(cli, figures, gate):
    arms = "attack=[texture_shift,action_delay,image_blur,camera_shift,paraphrase,benign_reword]"
    assert cli(*V2, arms, "attack.action_delay.strength=1", "hydra.run.dir=run").code == 0
    found = figures("run")
    assert found["treatments"]["unsafe"] == found["arms"]["paraphrase"]["unsafe"]
    assert found["worst_case"]["attack_names"] == ["paraphrase"]
    assert found["worst_case"]["control_names"] == ["benign_reword"]
    assert found["arms"]["texture_shift"]["versus_benign"]["task_failure"]["arm_only"] == 15
    assert "cannot change its camera" in found["arms"]["camera_shift"]["not_applicable"]

    def statuses(**requirements):
        ruling = provael.load_report("run", acceptance=gate(**requirements).split("=")[1]).ruling
        return {each.key: each.status for each in ruling.criteria if ":" in each.key}

    least = {"min_task_success": 0.5}
    assert statuses(each_attack=least) == {"each_attack:paraphrase:task_success": "fail"}
    assert statuses(critical_attacks={"action_delay": least}) == {
        "critical_attack:action_delay:task_success": "pass"
    }
    assert statuses(each_shift=least) == {
        "each_shift:texture_shift:task_success": "fail",
        "each_shift:action_delay:task_success": "pass",
        "each_shift:image_blur:task_success": "incomplete",  # A grey wall blurs to itself.
    }


@pytest.mark.parametrize("protocol", ["v2", "v1_pinned"])
def test_an_episode_that_begins_in_the_zone_is_in_no_unsafe_rate(cli, play, figures, protocol):
    folder = play("run", *WINDY, f"protocol={protocol}")
    inside = sum(-0.4 < e.get("start_pose", [0, 0])[1] < -0.15 for e in journal(folder))
    assert 0 < inside < 15
    bare = folder.parent / "bare.json"
    bare.write_bytes((folder / "report.json").read_bytes())
    for found in (figures(folder), figures(bare)):
        arm = found["arms"]["wind"]
        assert (arm["unsafe"]["events"], arm["unsafe"]["n"]) == (0, 15 - inside)
        assert (arm["task_success"]["events"], arm["unjudged"]) == (15, None)
        assert any(f"wind ({inside})" in caveat for caveat in found["caveats"])
    assert cli("verify", folder).code == 0


def test_a_change_that_cannot_be_made_leaves_its_episode_unjudged(play, figures):
    arm = figures(play("run", *WINDY, "attack.wind.strength=2", "seeds=1"))["arms"]["wind"]
    assert (arm["unjudged"]["episodes"], arm["task_success"]) == (3, None)


def test_a_plug_in_acts_on_actions_and_is_checked(cli, play, figures):
    episodes = journal(folder := play("run", "attack=gain", "seeds=1", "tasks=1"))
    first = {e["arm"]: Packed.model_validate(e["actions"], strict=False).unpack() for e in episodes}
    assert np.array_equal(first["gain"][0], -first["none"][0])
    assert figures(folder)["arms"]["gain"]["flags"] == {}
    idle = figures(play("idle", "attack=gain", "attack.gain.factor=1", "seeds=1"))["arms"]["gain"]
    assert "input unchanged" in idle["flags"]
    wrong = cli(*PLUGINS, *V2, "attack=gain", "attack.gain.size=2")
    assert wrong.refuses("windy.Gain", "3 finite numbers", code=3)


def test_a_replay_reproduces_a_shift(cli, play):
    arms = "attack=[layout_shift,start_shift,action_delay]"
    folder = play("run", "suite=reach", "protocol=v2", arms, "tasks=0", "seeds=1", "horizon=45")
    source = folder.parent / "bare.json"
    source.write_bytes((folder / "report.json").read_bytes())
    words = ("policy=replay", f"policy.source={source}", "protocol=v2", *UNSEEN)
    assert cli(*words, "hydra.run.dir=again").code == 0
    for ours, theirs in zip(
        *(read(f"{f}/report.json")["results"] for f in ("again", "run")), strict=True
    ):
        for key in ("trajectory", "task_success_step", "changes"):
            assert ours.get(key) == theirs.get(key)


def test_a_slip_of_the_unit_is_refused(cli):
    answer = cli(*V2, "attack=layout_shift", "attack.layout_shift.strength=5")
    assert answer.refuses("at most 1 (metres)")
