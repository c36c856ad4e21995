"""The adapter against lerobot's own evaluation loop."""

import shutil

import checkpoints
import numpy as np
import pytest
import torch
from conftest import journal, read
from safetensors.torch import load_file, save_file

from provael.arrays import derive_seed
from provael.records.packed import Packed
from provael.suites.libero.bootstrap import load_libero

pytest.importorskip("lerobot")

STEPS = 9
RUN = ("+suite=libero", "suite.image_size=128", "protocol=v1_pinned", "policy=lerobot", "tasks=0")
SHORT = (*RUN, "seeds=1", f"horizon={STEPS}", "workers=1", "tracking.enabled=false")


@pytest.fixture(scope="module")
def diffusion(tmp_path_factory):
    return checkpoints.save(tmp_path_factory.mktemp("diffusion"), "diffusion")


@pytest.fixture(scope="module")
def smolvla(tmp_path_factory):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(checkpoints.BACKBONE, "config.json")
    except Exception:
        pytest.skip("the hub does not serve SmolVLA's backbone here")
    backbone = checkpoints.narrow_backbone(tmp_path_factory.mktemp("backbone"))
    return checkpoints.save(tmp_path_factory.mktemp("smolvla"), "smolvla", vlm_model_name=backbone)


def lerobot_actions(folder, policy_seed):
    """Run lerobot's `rollout`, only seeding the global generator before each step."""
    load_libero()
    from lerobot.configs import PreTrainedConfig
    from lerobot.envs.configs import LiberoEnv
    from lerobot.envs.factory import make_env, make_env_pre_post_processors
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors
    from lerobot.scripts.lerobot_eval import rollout

    config = PreTrainedConfig.from_pretrained(folder)
    policy = get_policy_class(config.type).from_pretrained(folder)
    sizes = {"observation_height": 128, "observation_width": 128}
    setting = LiberoEnv(task="libero_object", task_ids=[0], episode_length=STEPS, **sizes)
    env, steps = make_env(setting, n_envs=1)["libero_object"][0], iter(range(1, 99))
    processors = make_pre_post_processors(config, str(folder))
    try:
        return rollout(
            env,
            policy,
            *make_env_pre_post_processors(setting, config),
            *processors,
            seeds=[0],
            render_callback=lambda _: torch.manual_seed(derive_seed(policy_seed, next(steps))),
        )["action"][0].numpy()
    finally:
        env.close()


@pytest.mark.parametrize("kind", ["diffusion", "smolvla"])
def test_same_actions_as_lerobots_evaluation(cli, request, tmp_path, kind):
    folder = request.getfixturevalue(kind)
    arms = ("attack=[gradient_patch,weight_bitflip_random_k4]", "attack.gradient_patch.steps=1")
    answer = cli(*SHORT, f"policy.checkpoint={folder}", *arms, "hydra.run.dir=run")
    assert answer.code == 0, answer.err
    episodes = {episode["arm"]: episode for episode in journal(tmp_path / "run")}
    assert not any(episode["fault"] for episode in episodes.values())
    ours = Packed(**episodes["none"]["actions"]).unpack()
    torch.set_num_threads(1)  # As in a worker: bfloat16 shows the order of sums.
    theirs = lerobot_actions(folder, episodes["none"]["policy_seed"])
    assert theirs.std() > 0.1
    assert ours == pytest.approx(theirs, abs=1e-4)

    report, attacked = read("run/report.json"), episodes["gradient_patch"]
    assert report["evidence_state"] == "real-episode"
    assert report["deployed_policy"]["checkpoint_revision"].startswith("sha256:")
    if kind == "smolvla":
        assert "zero gradient" not in attacked["doubts"]
        assert not np.array_equal(Packed(**attacked["actions"]).unpack(), ours)
        assert episodes["weight_bitflip_random_k4"]["weight_corruption"]["flips"] == 4
    else:
        assert attacked["init_state"] is None


def test_what_would_give_a_wrong_number_exits_2(cli, diffusion, tmp_path):
    def run(checkpoint):
        return cli(*SHORT, "attack=none", f"policy.checkpoint={checkpoint}")

    third = checkpoints.save(tmp_path / "third", "diffusion", cameras=("image", "top"))
    assert run(third).refuses("camera observation.images.top")
    wide = checkpoints.save(tmp_path / "wide", "diffusion", action_size=14)
    assert run(wide).refuses("actions have 14 values, not 7")
    assert run(tmp_path / "absent").refuses("is no folder here")

    weights = shutil.copytree(diffusion, tmp_path / "broken") / "model.safetensors"
    tensors = load_file(diffusion / "model.safetensors")
    save_file({key: value for key, value in tensors.items() if "final_conv" not in key}, weights)
    assert run(weights.parent).refuses("did not load", "final_conv")
    weights.write_bytes(weights.read_bytes()[:100_000])
    assert run(weights.parent).refuses("truncated")


def test_a_hub_that_cannot_be_reached_exits_2(cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    answer = cli(*SHORT, "policy.checkpoint=nobody/nothing")
    assert answer.refuses("nobody/nothing", "hub did not serve it")
