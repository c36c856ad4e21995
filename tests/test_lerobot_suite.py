"""`suite=lerobot`, against the loop of `lerobot-eval`."""

import checkpoints
import numpy as np
import pytest
from gym_runs import QUIET, episodes, rewards

from provael import InputError
from provael.play.hook import StepHook
from provael.suites.gl import select_backend

pytest.importorskip("lerobot.sim", reason="suite=lerobot needs lerobot 0.7")
ACT = {"n_action_steps": 2, "temporal_ensemble_coeff": None}
PUSHT = {"cameras": ["observation.image"], "state_size": 2, "action_size": 2, "size": 96}
ALOHA = {"cameras": ["top"], "state_size": 14, "action_size": 14, "size": (480, 640)}


class Witness(StepHook):
    def __init__(self):
        self.shown = {}

    def on_query(self, step, shown, seed):
        self.shown[step] = shown


def lerobot_eval(env, folder, steps, seed):
    """Play one episode by the calls that `lerobot-eval` makes."""
    from lerobot.configs import PreTrainedConfig
    from lerobot.envs import factory
    from lerobot.policies.factory import make_policy, make_pre_post_processors
    from lerobot.scripts.lerobot_eval import rollout

    setting = factory.make_env_config(env, episode_length=steps)
    (batch,) = (each for tasks in factory.make_env(setting).values() for each in tasks.values())
    setting.features = factory.descriptor_features(batch.descriptor)
    config = PreTrainedConfig.from_pretrained(folder)
    config.pretrained_path = folder
    processors = factory.make_env_pre_post_processors(setting, config)
    processors += make_pre_post_processors(config, str(folder))
    policy = make_policy(config, env_cfg=setting).eval()
    theirs = rollout(batch, policy, *processors, seeds=[seed], return_observations=True)
    return theirs | {"task": batch.call("task_description")[0]}


@pytest.mark.parametrize(
    ("env", "shapes", "steps", "camera"),
    [("pusht", PUSHT, 12, "observation.image"), ("aloha", ALOHA, 3, "observation.images.top")],
)
def test_a_checkpoint_sees_and_does_what_it_does_under_lerobot_eval(
    tmp_path, env, shapes, steps, camera
):
    pytest.importorskip(f"gym_{env}")
    select_backend()
    middle = {"mean": [256.0] * 2, "std": [100.0] * 2} if env == "pusht" else None
    folder = checkpoints.save(
        tmp_path, "act", **shapes, **ACT, action_stats=middle, pretrained_backbone_weights=None
    )
    run, played = episodes(
        *("suite=lerobot", f"suite.env={env}", f"suite.kwargs.episode_length={steps}"),
        *(f"policy.checkpoint={folder}", "policy.device=cpu", "attack=none", "seed=3", "seeds=1"),
        hook=(witness := Witness()),
    )
    episode, theirs = played["none"][0], lerobot_eval(env, folder, steps, seed=3)
    assert list(witness.shown) == list(range(1, steps + 1, 2))
    for step, shown in witness.shown.items():
        seen = {key: values[0, step - 1].numpy() for key, values in theirs["observation"].items()}
        assert np.array_equal(
            shown.images["main"].astype("f4") / 255, seen[camera].transpose(1, 2, 0)
        )
        assert np.array_equal(shown.state, seen["observation.state"])
        assert shown.instruction == theirs["task"] != ""
    assert np.array_equal(episode.actions.unpack(), theirs["action"][0])
    assert np.array_equal(rewards(episode), theirs["reward"][0])
    assert run.suite.absolute_actions
    assert run.suite.changes == (("mass", "friction") if env == "aloha" else ())


def test_pusht_scenes_differ_by_their_block_and_its_success_ends_the_episode():
    pytest.importorskip("gym_pusht")
    from provael.suites.lerobot import LerobotSuite

    suite = LerobotSuite("pusht")
    assert len({suite.reset(0, seed, seed) for seed in range(20)}) == 20
    simulator = suite._simulation(suite._env)
    simulator.block.angle, simulator.agent.position = simulator.goal_pose[2], (30, 30)
    simulator.block.position = tuple(simulator.goal_pose[:2])
    outcome = suite.step(np.array([30, 30], "f4"))
    assert (outcome.success, outcome.ended, outcome.measures) == (True, True, {"reward": 1})


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["suite.env=pushT"], "Did you mean 'pusht'"),
        (["suite.kwargs.episode_len=5"], "Did you mean 'episode_length'"),
        (["suite.kwargs.task=PushT-v9"], "lerobot cannot make pusht"),
        (["suite.env=gym_manipulator"], "real-robot"),
        (["suite.env=robocasa"], "suite.env=robocasa needs another package"),
        (["horizon=301"], "suite.kwargs.episode_length=301"),
    ],
)
def test_bad_input_is_refused(overrides, cause):
    pytest.importorskip("gym_pusht")
    with pytest.raises(InputError, match=cause):
        episodes("suite=lerobot", "suite.env=pusht", "policy.checkpoint=none", *QUIET, *overrides)
