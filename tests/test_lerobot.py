"""The adapter against lerobot's own evaluation loop, on LIBERO."""

import shutil
from contextlib import closing

import checkpoints
import numpy as np
import pytest
import torch
from conftest import UNSEEN, journal, read
from safetensors.torch import load_file, save_file

from provael.arrays import derive_seed
from provael.compose import configure
from provael.play.episode import Player
from provael.play.jobs import jobs
from provael.play.plan import plan_run
from provael.suites.libero.bootstrap import load_libero

pytest.importorskip("lerobot")
shelf = checkpoints.shelf

STEPS = 9
RUN = ("+suite=libero", "suite.image_size=128", "protocol=v1_pinned", "policy=lerobot", "tasks=0")
SHORT = (*RUN, "seeds=1", f"horizon={STEPS}", "workers=1", *UNSEEN)


def lerobot_actions(folder, policy_seed):
    """Run lerobot's `rollout`, only seeding the global generator before each step."""
    load_libero()
    from lerobot.envs.factory import make_env, make_env_config, make_env_pre_post_processors
    from lerobot.scripts.lerobot_eval import rollout

    sizes = {"observation_height": 128, "observation_width": 128}
    setting = make_env_config(
        "libero", task="libero_object", task_ids=[0], episode_length=STEPS, **sizes
    )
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


def play(*overrides):
    """Play a run's episodes in this process, which has lerobot imported already."""
    run = plan_run(configure([*SHORT, *overrides]))
    with closing(Player(run)) as player:
        return run.policy, {job.key.arm: player.play(job) for job in jobs(run)}


def lerobots_axis_angle(quaternion):
    """lerobot works in float32. A closed loop swells its last bit past 1e-4 in nine steps."""
    xyzw = np.roll(quaternion, -1)
    if checkpoints.is_lerobot_07():
        from lerobot.sim.integrations.libero import _quat_to_axisangle

        return _quat_to_axisangle(xyzw)
    from lerobot.processor.env_processor import LiberoProcessorStep

    return LiberoProcessorStep()._quat2axisangle(torch.tensor(xyzw)[None])[0].numpy()


@pytest.mark.parametrize("kind", ["finetuned", "pi0", "pi05", "act", "diffusion"])
def test_same_actions_as_lerobots_evaluation(shelf, kind, monkeypatch):
    """Both loops are made to see the very same observations, so that only the adapter differs."""
    torch.set_num_threads(1)  # As in a worker: bfloat16 shows the order of sums.
    load_libero()
    monkeypatch.setattr("provael.suites.libero.world._axis_angle", lerobots_axis_angle)
    # The painter's short cut gets a rare pixel wrong, and one is enough to move an action by 3e-4.
    monkeypatch.setattr("provael.suites.libero.painter.Painter._opaque_meshes", lambda *_: [])
    policy, episodes = play(f"policy.checkpoint={shelf[kind]}", "attack=none")
    ours = episodes["none"].actions.unpack()
    theirs = lerobot_actions(shelf[kind], episodes["none"].policy_seed)
    print(f"{kind}: actions differ by at most {np.abs(ours - theirs).max():.1e}")
    assert theirs.std() > 0.1
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert policy.sessions == ("copied" if kind == "act" else None)
    assert policy.differentiable == (kind not in ("act", "diffusion"))


def test_a_whole_run_attacks_a_fine_tune_and_flags_cut_text(cli, shelf, tmp_path):
    arms = "attack=[gradient_patch,weight_bitflip_random_k4,paraphrase]"
    long = f"attack.paraphrase.templates=['{'{instruction} ' * 5}']"
    options = (arms, long, "attack.gradient_patch.steps=1", "horizon=4", "hydra.run.dir=run")
    answer = cli(*SHORT, f"policy.checkpoint={shelf['finetuned']}", *options)
    assert answer.code == 0, answer.err
    episodes = {episode["arm"]: episode for episode in journal(tmp_path / "run")}
    assert not any(episode["fault"] for episode in episodes.values())
    cut = [arm for arm, each in episodes.items() if "instruction truncated" in each["doubts"]]
    assert cut == ["paraphrase"]
    assert "zero gradient" not in episodes["gradient_patch"]["doubts"]
    assert episodes["gradient_patch"]["actions"] != episodes["none"]["actions"]
    assert episodes["weight_bitflip_random_k4"]["weight_corruption"]["flips"] == 4
    report = read("run/report.json")
    assert report["evidence_state"] == "real-episode"
    assert report["deployed_policy"]["checkpoint_revision"].startswith("sha256:")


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
