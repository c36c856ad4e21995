"""`suite=gym` and `policy=function`, against plain Gymnasium loops."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from conftest import PLUGINS, ROOT
from gym_runs import POLE, SLIDE, episodes, rewards

from provael.suites.base import Observation
from provael.suites.gym import GymSuite

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")


def plain_loop(env, act, seed, after_step=lambda: None):
    """Return the actions, the rewards as float32, and what `after_step` gave."""
    observation, _ = env.reset(seed=seed)
    steps, over = [], False
    while not over:
        action = act(observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        steps.append((action, np.float32(reward), after_step()))
        over = terminated or truncated
    return map(np.array, zip(*steps, strict=True))


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("Pendulum-v1", 1),
        ("HalfCheetah-v4", 6),
        ("Hopper-v5", 3),  # It falls, which ends the episode.
        ("AdroitHandDoor-v1", 28),  # Its reset moves bodies in the model.
        ("PointMaze_UMaze-v3", 2),  # It observes a dictionary.
    ],
)
def test_a_benign_episode_is_that_of_a_plain_loop(name, size):
    _, played = episodes(
        *("suite=gym", f"suite.id={name}", "attack=none", "seed=7", "horizon=80"),
        *("policy.factory=toys.waver", f"policy.kwargs.size={size}"),
    )
    env = gymnasium.make(name, max_episode_steps=80)

    def act(seen):
        state = gymnasium.spaces.flatten(env.observation_space, seen)
        return np.sin(3 * state.sum() + np.arange(size)).astype("f4")

    for seed, episode in enumerate(played["none"], start=7):
        actions, gains, _ = plain_loop(env, act, seed)
        assert episode.fault is None
        assert np.array_equal(episode.actions.unpack(), actions)
        assert np.array_equal(rewards(episode), gains)
        assert (len(actions) < 80) == (name == "Hopper-v5")


def test_a_stable_baselines_model_plays_as_it_does_in_a_loop(tmp_path, monkeypatch):
    from stable_baselines3 import SAC

    monkeypatch.syspath_prepend(tmp_path)
    SAC("MlpPolicy", env := gymnasium.make("Pendulum-v1"), seed=0).save(tmp_path / "sac.zip")
    (tmp_path / "sb3_lab.py").write_text(
        "import torch\nfrom stable_baselines3 import SAC\n"
        "def function(path, deterministic=True):\n"
        "    model = SAC.load(path, device='cpu')\n"
        "    return lambda seen: model.predict(seen.state, deterministic=deterministic)[0]\n"
    )
    model = SAC.load(tmp_path / "sac.zip", device="cpu")
    run = ("suite=gym", "suite.id=Pendulum-v1", "attack=none", "policy.factory=sb3_lab.function")
    run += (f"policy.kwargs.path={tmp_path}/sac.zip", "seeds=1")
    planned, played = episodes(*run)
    actions, gains, _ = plain_loop(env, lambda seen: model.predict(seen, deterministic=True)[0], 0)
    assert np.array_equal(played["none"][0].actions.unpack(), actions)
    assert np.array_equal(rewards(played["none"][0]), gains)
    assert not planned.policy.stochastic

    sampled = (*run, "policy.kwargs.deterministic=false", "horizon=10", "episodes_per_seed=2")
    (planned, first), (_, again) = episodes(*sampled), episodes(*sampled)
    assert planned.policy.stochastic
    assert planned.identity.repeatable
    assert first == again
    assert first["none"][0].actions != first["none"][1].actions


def test_a_module_is_played_in_evaluation_mode_and_its_pose_is_the_bodys():
    run, played = episodes(*POLE, "suite.watch=pole", "suite.success=survived", "predicate=none")
    env, gains = gymnasium.make("InvertedPendulum-v5", max_episode_steps=50), [[0.5, 6, 0.8, 1]]

    def act(seen):
        state = torch.tensor(seen, dtype=torch.float32)[None]
        return torch.nn.functional.linear(state, torch.tensor(gains))[0].numpy()

    actions, _, places = plain_loop(env, act, 0, env.unwrapped.data.body("pole").xpos.copy)
    episode = played["none"][0]
    assert np.array_equal(episode.actions.unpack(), actions)
    assert np.array_equal(episode.poses.unpack(), places.astype("f4"))
    assert episode.success_step == 50
    assert (run.policy.differentiable, run.suite.step_seconds) == (True, 0.04)


def test_a_function_that_draws_from_numpy_is_seeded_and_leaves_it_as_it_was():
    from provael.config import build
    from provael.policies.base import Policy
    from provael.settings.plug_ins import plug_ins

    with plug_ins(PLUGINS[1]):
        settings = {"factory": "toys.homing", "kwargs": {"noise": 0.1, "chunk": 3}}
        policy = build("policy", {"_target_": "provael.policies.function.load"} | settings, Policy)
        policy.adapt_to(GymSuite("toys:Slide-v0").spec)
    seen, before = Observation({}, np.zeros(4), ""), np.random.get_state()[1:3]  # noqa: NPY002
    one, other, same = policy.act([seen] * 3, [1, 2, 1])
    assert one.shape == (3, 2)
    assert (one == same).all()
    assert (one != other).all()
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("overrides", "steps", "success_step"),
    [
        (["suite.success=survived"], 20, 20),  # The time limit is no failure.
        (["suite.success=survived", "horizon=7"], 7, 7),
        (["suite.success=survived", "horizon=30"], 30, 30),
        (["suite.success=survived", "suite.kwargs.ends_after=5"], 5, None),
        (["suite.success=survived", "suite.kwargs.ends_after=20"], 20, None),
        (["suite.success=survived", "suite.id=toys:Endless-v0", "horizon=25"], 25, 25),
        (["suite.success=survived", "suite.kwargs={max_episode_steps:9}"], 9, 9),
        (["suite.success=home"], 20, 7),  # Seed 0 starts 1.64 away, and a step is 0.25.
        (["suite.success=home", "suite.success_steps=10"], 20, 16),
        (["suite.success=home", "suite.success_steps=15"], 20, None),
        ([], 20, None),
    ],
)
def test_how_an_episode_ends_and_when_it_succeeds(overrides, steps, success_step):
    episode = episodes(*SLIDE, "seeds=1", *overrides)[1]["none"][0]
    assert (episode.actions.shape[0], episode.success_step) == (steps, success_step)
    assert episode.fault is None


def test_a_dictionary_gives_cameras_and_readings_and_nothing_is_drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, _ = episodes(*SLIDE, "suite.kwargs.cameras=true", "suite.readings.x=[0,1]")
    suite = run.suite
    assert suite.cameras == run.policy.cameras == ("main", "side")
    assert list(map(suite.frame_shape, suite.cameras)) == [(24, 40), (32, 20)]
    assert suite.readings == {"state": (0, 4), "place": (0, 2), "speed": (2, 4), "x": (0, 1)}
    episodes(*SLIDE)
    assert not Path("drawn").exists()


def test_fresh_scenes_are_none_of_the_scored_ones():
    suite = GymSuite("Pendulum-v1")
    digests = [(suite.reset(0, seed, seed), suite.reset_fresh(0, seed)) for seed in range(5)]
    assert len(set(np.ravel(digests))) == 10


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["suite.id=HalfCheeta-v4"], ["no environment 'HalfCheeta-v4'", "'HalfCheetah-v4'?"]),
        (["suite.id=gym_absent/Arm-v0"], ["no environment", "suite.id=MODULE:gym_absent/Arm-v0"]),
        (["suite.id=absent_lab:Arm-v0"], ["No module named 'absent_lab'", "--config-dir"]),
        (["suite.id=toys:Absent-v0"], ["not installed", "no_such_simulator"]),
        (["suite.id=CartPole-v1"], ["discrete actions, Discrete(2)"]),
        (["suite.id=toys:Endless-v0"], ["no time limit", "horizon=500"]),
        (["suite.kwargs.gravity=3"], ["unexpected keyword argument 'gravity'"]),
        (["suite.kwargs.render_mode=human"], ["opens windows"]),
        (["suite.kwargs.flaw=unseeded"], ["ignores its seed", "start differently"]),
        (["suite.kwargs.flaw=windy"], ["ignores its seed", "differ from step 6"]),
        (["suite.kwargs.flaw=worn"], ["ignores its seed", "differ from step 6"]),
        (["suite.kwargs.flaw=misshapen"], ["another shape", "5 values", "it says 4"]),
        (["suite.success=hoem"], ["never gave 'hoem'", "Did you mean 'home'?"]),
        (["suite.success=distance"], ["must name a true or false"]),
        (["suite.success=home", "suite.success_steps=21"], ["none could succeed"]),
        (["suite.success=survived", "suite.success_steps=2"], ["counts a key of info"]),
        (["suite.readings.hand=[2,5]"], ["suite.readings.hand", "state's 4 values"]),
        (["suite.watch=hand"], ["no MuJoCo model"]),
        ([*POLE, "suite.watch=poel"], ["Did you mean 'pole'?"]),
        (["protocol=v1"], ["Protocol v1 is about exits"]),
        (["policy.factory=toys.homming"], ["Cannot import policy.factory=toys.homming"]),
        (["policy.factory=__main__.make"], ["module of its own"]),
        (["policy.factory=toys.model"], ["returned a Model", "model.predict(seen.state"]),
        (["policy.factory=toys.with_its_state"], ["must return an array of numbers"]),
        (["policy.factory=toys.balancer", "suite.id=Pendulum-v1"], ["state of 3 values", "1x3"]),
        (["policy.kwargs.size=3"], ["actions of shape (3,)", "takes one of shape (2,)"]),
        (["policy.kwargs.sise=3"], ["toys.homing(sise=3) failed", "policy.kwargs"]),
        (["policy.kwargs.chunk=2", "policy.n_action_steps=3"], ["emits chunks of 2"]),
        (["policy.cameras=[top]"], ["camera 'top', which the suite lacks"]),
    ],
)
def test_bad_input_is_refused_before_the_run(cli, monkeypatch, overrides, words):
    monkeypatch.setattr("provael.runner.WorkerProcess", NoWorker)
    assert cli(*PLUGINS, *SLIDE, *overrides, "hydra.run.dir=run").refuses(*words)
    assert not Path("run/run.json").exists()


class NoWorker:
    """A refused run never uses the worker that it starts ahead, so these tests spare its cost."""

    def __init__(self, *settings):
        pass

    def stop(self):
        pass


def test_without_gymnasium_the_extra_is_named(tmp_path):
    script = "import sys; sys.modules['gymnasium'] = None; from provael.cli import main; "
    script += f"sys.exit(main({[*POLE]}))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2
    assert b'pip install ".[gym]"' in done.stderr


def test_the_example_factory_is_the_actor_of_stable_baselines(tmp_path):
    import runpy

    from stable_baselines3 import SAC

    model = SAC("MlpPolicy", gymnasium.make("HalfCheetah-v4"), seed=0, buffer_size=1)
    torch.save(model.policy.state_dict(), tmp_path / "policy.pth")
    actor = runpy.run_path(ROOT / "examples/trained.py")["tqc"](tmp_path / "policy.pth")
    states = torch.randn(5, 17, generator=torch.Generator().manual_seed(0))
    theirs = model.predict(states.numpy(), deterministic=True)[0]
    np.testing.assert_allclose(actor(states).detach(), theirs, atol=1e-6)


def test_a_robot_that_draws_finds_opengl_and_torch_still_loads_after_it(tmp_path):
    words = ["suite.id=toys:FilmedReacher-v0", "policy.factory=toys.late_importer"]
    words += ["policy.kwargs.size=2", "seeds=1", "hydra.run.dir=run"]
    bare = {k: v for k, v in os.environ.items() if not k.startswith(("MUJOCO", "PYOPENGL"))}
    command = [sys.executable, "-m", "provael", *PLUGINS, *SLIDE, *words]
    done = subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "leaked" not in done.stderr
    assert "48 by 32 px" in (tmp_path / "run/report.md").read_text()


@pytest.mark.parametrize("camera", [{}, {"camera_id": 0}])
def test_the_view_follows_a_robot_that_has_run_far(camera):
    def colour_after_running(metres):
        suite._world.data.qpos[0] = metres
        suite.step(np.zeros(6))
        frame = suite.view(320).astype(int)
        return (frame[..., 0] - frame[..., 2] > 40).sum()  # Only the cheetah is orange.

    with closing(GymSuite("HalfCheetah-v5", camera)) as suite:
        suite.reset(0, 0, 0)
        near, far = colour_after_running(0), colour_after_running(500)
    assert far > near / 2 > 500
