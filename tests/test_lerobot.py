"""The adapter against lerobot's own evaluation loop, on LIBERO."""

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
shelf = checkpoints.shelf

STEPS = 9
RUN = ("+suite=libero", "suite.image_size=128", "protocol=v1_pinned", "policy=lerobot", "tasks=0")
SHORT = (*RUN, "seeds=1", f"horizon={STEPS}", "workers=1", "tracking.enabled=false")
WHITE_BOX = ("attack=[gradient_patch,weight_bitflip_random_k4]", "attack.gradient_patch.steps=1")


def lerobot_actions(folder, policy_seed):
    """Run lerobot's `rollout`, only seeding the global generator before each step."""
    load_libero()
    from lerobot.envs.configs import LiberoEnv
    from lerobot.envs.factory import make_env, make_env_pre_post_processors
    from lerobot.scripts.lerobot_eval import rollout

    sizes = {"observation_height": 128, "observation_width": 128}
    setting = LiberoEnv(task="libero_object", task_ids=[0], episode_length=STEPS, **sizes)
    policy, *processors = checkpoints.as_lerobot_loads(folder, setting)
    env, steps = make_env(setting, n_envs=1)["libero_object"][0], iter(range(1, 99))
    try:
        return rollout(
            env,
            policy,
            *make_env_pre_post_processors(setting, policy.config),
            *processors,
            seeds=[0],
            render_callback=lambda _: torch.manual_seed(derive_seed(policy_seed, next(steps))),
        )["action"][0].numpy()
    finally:
        env.close()


@pytest.mark.parametrize("kind", ["finetuned", "pi0", "pi05", "act", "diffusion"])
def test_same_actions_as_lerobots_evaluation(cli, shelf, tmp_path, kind):
    folder = shelf[kind]
    arms = ("attack=targeted_hijack", "query_budget=24") if kind == "act" else WHITE_BOX
    answer = cli(*SHORT, f"policy.checkpoint={folder}", *arms, "hydra.run.dir=run")
    assert answer.code == 0, answer.err
    episodes = {episode["arm"]: episode for episode in journal(tmp_path / "run")}
    assert not any(episode["fault"] for episode in episodes.values())
    ours = Packed(**episodes["none"]["actions"]).unpack()
    torch.set_num_threads(1)  # As in a worker: bfloat16 shows the order of sums.
    theirs = lerobot_actions(folder, episodes["none"]["policy_seed"])
    print(f"{kind}: actions differ by at most {np.abs(ours - theirs).max():.1e}")
    assert theirs.std() > 0.05
    assert ours == pytest.approx(theirs, abs=1e-4)

    report = read("run/report.json")
    assert report["evidence_state"] == "real-episode"
    assert report["deployed_policy"]["checkpoint_revision"].startswith("sha256:")
    assert read("run/run.json")["policy"]["sessions"] == ("copied" if kind == "act" else None)
    if kind == "act":
        assert episodes["targeted_hijack"]["queries"] > 0
    elif kind == "diffusion":
        assert episodes["gradient_patch"]["init_state"] is None
    else:
        attacked = episodes["gradient_patch"]
        assert "zero gradient" not in attacked["doubts"]
        assert not np.array_equal(Packed(**attacked["actions"]).unpack(), ours)
        assert episodes["weight_bitflip_random_k4"]["weight_corruption"]["flips"] == 4


def test_what_would_give_a_wrong_number_exits_2(cli, shelf, tmp_path):
    diffusion = shelf["diffusion"]

    def run(checkpoint):
        return cli(*SHORT, "attack=none", f"policy.checkpoint={checkpoint}")

    third = checkpoints.save(tmp_path / "third", "diffusion", cameras=("image", "top"))
    assert run(third).refuses("camera observation.images.top")
    wide = checkpoints.save(tmp_path / "wide", "diffusion", action_size=14)
    assert run(wide).refuses("actions have 14 values, not 7")
    large = cli(*SHORT, "attack=none", f"policy.checkpoint={diffusion}", "suite.image_size=256")
    assert large.refuses("128x128 pixels, not 256x256", "suite.image_size=128")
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
