"""Checkpoints as they are published, on frames of noise: played as lerobot does, or refused."""

import shutil
from dataclasses import replace

import checkpoints
import numpy as np
import pytest
import torch
from checkpoints import altered, model_folder
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from safetensors.torch import load_file, save_file

from provael import Forking, InputError, Observation, Policy, Stateful, WhiteBox
from provael.config import build
from provael.policies.lerobot.policy import LerobotPolicy
from provael.settings.groups import CONF
from provael.suites.stub import StubSuite

pytest.importorskip("lerobot")
shelf = checkpoints.shelf

RECURRENT = {
    "__init__.py": "from . import configuration_tally",
    "configuration_tally.py": """
from dataclasses import dataclass
from lerobot.configs import PreTrainedConfig

@PreTrainedConfig.register_subclass("tally")
@dataclass
class TallyConfig(PreTrainedConfig):
    observation_delta_indices = action_delta_indices = reward_delta_indices = None
    get_optimizer_preset = get_scheduler_preset = validate_features = lambda self: None
    normalization_mapping = {}
""",
    "processor_tally.py": """
from lerobot.policies.act.processor_act import make_act_pre_post_processors
make_tally_pre_post_processors = make_act_pre_post_processors
""",
    "modeling_tally.py": """
import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from .configuration_tally import TallyConfig

class TallyPolicy(PreTrainedPolicy):
    config_class, name = TallyConfig, "tally"
    forward = predict_action_chunk = get_optim_params = None

    def __init__(self, config, **_):
        super().__init__(config)
        self.cell = torch.nn.GRUCell(8, 7)
        self.reset()

    def reset(self):
        self.cell.hidden = None

    def select_action(self, batch):
        self.cell.hidden = self.cell(batch["observation.state"], self.cell.hidden)
        return {"action": self.cell.hidden, "prediction": None}
""",
}


def load(folder, **options):
    return LerobotPolicy(str(folder), device="cpu", **options)


def noise(seed, size=128):
    rng = np.random.default_rng(seed)
    frames = {c: rng.integers(256, size=(size, size, 3), dtype="u1") for c in ("main", "wrist")}
    return Observation(frames, rng.normal(0, 0.3, 8), "pick up the milk")


def lerobot_actions(folder, observations, **overrides):
    """Ask lerobot for an action on each observation in turn, seeded by the step's number."""
    from lerobot.envs.factory import make_env_config
    from lerobot.envs.utils import preprocess_observation

    policy, preprocess, postprocess = checkpoints.as_lerobot_loads(
        folder, make_env_config("libero"), **overrides
    )
    if checkpoints.is_lerobot_07():  # As its `rollout` does.
        from lerobot.processor import bind_relative_anchor

        bind_relative_anchor(policy, preprocess)
    actions = []
    for step, seen in enumerate(observations):
        pixels = {"image": seen.images["main"], "image2": seen.images["wrist"]}
        batch = preprocess_observation({"pixels": pixels, "agent_pos": seen.state})
        torch.manual_seed(step)
        with torch.no_grad(), torch.autocast("cpu", enabled=policy.config.use_amp):
            action = policy.select_action(preprocess(batch | {"task": [seen.instruction]}))
            action = action["action"] if isinstance(action, dict) else action
            actions.append(postprocess(action)[0].float().numpy())
    return np.array(actions)


def assert_first_chunk_is_lerobots(policy, folder, **overrides):
    theirs = lerobot_actions(folder, [noise(0)] * policy.spec.chunk_size, **overrides)
    assert theirs.std() > 0.01
    assert policy.act([noise(0)], [0])[0] == pytest.approx(theirs, abs=1e-5)


def assert_sessions_are_lerobots(policy, folder, **overrides):
    """A session gives lerobot's actions, whatever its copies and the policy itself are asked."""
    steps = [noise(step) for step in range(5)]
    theirs, session = lerobot_actions(folder, steps, **overrides), policy.open_session()
    for step, seen in enumerate(steps):
        policy.copy_session(session).act(noise(9), 9)
        policy.act([noise(9)], [9])
        foreseen = policy.copy_session(session).act(seen, step)
        assert session.act(seen, step) == pytest.approx(theirs[step : step + 1], abs=1e-6)
        assert foreseen == pytest.approx(theirs[step : step + 1], abs=1e-6)
    assert policy.open_session().act(steps[0], 0) == pytest.approx(theirs[:1], abs=1e-6)
    assert policy.act(steps[:1], [0])[0] == pytest.approx(theirs[:1], abs=1e-6)
    assert policy.act(steps[-1:], [4])[0] != pytest.approx(theirs[-1:], abs=1e-4)


@pytest.mark.parametrize("coefficient", [0.01, 0.0])
def test_an_ensembling_act_remembers_in_sessions(shelf, coefficient):
    overrides = {"temporal_ensemble_coeff": coefficient}
    policy = load(shelf["act"], overrides=overrides)
    assert isinstance(policy, Stateful)
    assert isinstance(policy, Forking)
    assert_sessions_are_lerobots(policy, shelf["act"], **overrides)


def test_an_act_that_does_not_ensemble_has_no_sessions(shelf):
    policy = load(shelf["act"], n_action_steps=4, overrides={"temporal_ensemble_coeff": None})
    assert not isinstance(policy, Stateful | Forking)
    assert not policy.truncates("word " * 999)
    assert_first_chunk_is_lerobots(
        policy, shelf["act"], n_action_steps=4, temporal_ensemble_coeff="null"
    )


def test_tdmpc_keeps_its_plan_in_sessions(shelf, tmp_path):
    folder = shelf.save(tmp_path, "tdmpc", cameras=("observation.image",))
    assert_sessions_are_lerobots(load(folder), folder)


def test_relative_actions_are_added_to_the_state_that_lerobot_adds_them_to(shelf, tmp_path):
    folder = shelf.save(tmp_path, "pi0", use_relative_actions=True)
    policy = load(folder)
    assert not policy.spec.differentiable
    steps, session = [noise(step) for step in range(6)], policy.open_session()
    ours = np.concatenate([session.act(seen, step) for step, seen in enumerate(steps)])
    assert ours == pytest.approx(lerobot_actions(folder, steps), abs=1e-5)


def test_a_plugin_is_found_and_may_keep_memory_anywhere(shelf, tmp_path, monkeypatch):
    site = checkpoints.install_plugin(tmp_path / "site", "lerobot_policy_tally", RECURRENT)
    early = altered(shelf["act"], tmp_path / "a", "config.json", lambda c: c.update(type="tally"))
    with pytest.raises(InputError, match=r"type 'tally'.*lerobot_policy_\*"):
        load(early)
    monkeypatch.syspath_prepend(site)
    with pytest.raises(InputError, match="The fields `chunk_size`"):  # So the type is known.
        load(early)
    folder = shelf.save(tmp_path / "tally", "tally")
    assert_sessions_are_lerobots(load(folder), folder)


@pytest.mark.filterwarnings("ignore:To evaluate in the environment")
def test_vqbet_plays_the_chunk_that_lerobot_queues(shelf, tmp_path):
    folder = shelf.save(tmp_path, "vqbet", cameras=("image",))
    policy = load(folder)
    assert (policy.spec.n_action_steps, policy.spec.history) == (3, 1)
    assert_first_chunk_is_lerobots(policy, folder)
    with pytest.raises(InputError, match=r"n_action_steps is 4, but .* emits 3"):
        load(folder, n_action_steps=4)


def test_pi0_fast_decodes_at_its_trained_length(shelf, tmp_path, monkeypatch):
    monkeypatch.chdir(shelf.root)  # One of its processors does not save the stand-in's name.
    folder = shelf["pi0_fast"]
    whole = lerobot_actions(folder, [noise(0)] * 3)
    assert lerobot_actions(folder, [noise(0)] * 3, n_action_steps=3) != pytest.approx(whole, 0.01)
    short = altered(folder, tmp_path / "a", "config.json", lambda c: c.update(n_action_steps=3))
    for each in (folder, short):
        policy = load(each, n_action_steps=3, trust_remote_code=True)
        assert policy.act([noise(0)], [0])[0] == pytest.approx(whole)
    with pytest.raises(InputError, match=r"chunks of 8 actions.*policy\.n_action_steps=3"):
        load(short)


@pytest.mark.parametrize("kind", ["finetuned", "pi0", "pi05"])
def test_gradients_are_those_of_the_actions_that_are_played(shelf, kind):
    policy, seen = load(shelf[kind]), noise(0)
    assert not isinstance(policy, Stateful)
    played, box = policy.act([seen], [5]), WhiteBox(policy, 4, lambda: None)
    assert np.array_equal(policy.act([seen], [5]), played)
    actions, gradients = box.frame_gradients(seen, [5], ["main", "wrist"], np.ones_like)
    assert actions == pytest.approx(played, abs=1e-5)

    def pushed(levels):
        frames = {c: seen.images[c] + levels * np.sign(gradients[c]) for c in gradients}
        images = {c: frame.clip(0, 255).astype("u1") for c, frame in frames.items()}
        return policy.act([replace(seen, images=images)], [5]).sum()

    assert pushed(-8) < played.sum() < pushed(8)
    assert all(each.any() for each in box.weight_gradients([seen], [5], np.ones_like))
    assert not box.nondeterministic


def test_a_gradient_that_torch_cannot_repeat_is_still_given_and_is_recorded():
    class Scattering:
        """`put_` has no deterministic form on any device."""

        def weights(self):
            return []

        def forward(self, observations, seeds, frames):
            return torch.zeros(1, 1, 1).put_(torch.tensor([0]), frames["main"].sum().reshape(1))

    box = WhiteBox(Scattering(), 1, lambda: None)
    _, gradients = box.frame_gradients(noise(0), [0], ["main"], np.ones_like)
    assert (gradients["main"] == 1).all()
    assert (box.nondeterministic, box.queries) == (True, 1)
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_fine_tune_reads_what_its_data_had(shelf):
    run = shelf["finetuned"]
    stored = (model_folder(run) / "config.json").read_text()
    assert "camera3" in stored
    specs = [load(f).spec for f in (run, run / "checkpoints/000003", model_folder(run))]
    assert len({(spec.weights_digest, spec.processors_digest) for spec in specs}) == 1
    assert (specs[0].cameras, specs[0].state_size, specs[0].action_size) == (
        ("main", "wrist"),
        8,
        7,
    )
    with pytest.raises(InputError, match=r"no config\.json.*pretrained_model"):
        load(run / "checkpoints")


def test_cameras_are_named_from_either_side_of_a_rename_map(shelf):
    folder, seen = shelf["finetuned"], noise(0)
    swapped = replace(seen, images={"main": seen.images["wrist"], "wrist": seen.images["main"]})
    expected = load(folder).act([swapped], [0])
    policy = load(folder, cameras={"image": "wrist", "camera2": "main"})
    assert np.array_equal(policy.act([seen], [0]), expected)
    assert not np.array_equal(policy.act([swapped], [0]), expected)
    with pytest.raises(InputError, match=r"policy\.cameras 'camera9'.*camera1, image,"):
        load(folder, cameras={"camera9": "main"})
    with pytest.raises(InputError, match="name one image"):
        load(folder, cameras={"image": "main", "camera1": "wrist"})


def test_a_camera_that_training_fed_is_left_out_only_on_request(shelf, tmp_path):
    cameras = ("base_0_rgb", "left_wrist_0_rgb", "right_wrist_0_rgb")
    folder = shelf.save(tmp_path, "pi0", cameras=cameras)
    with pytest.raises(InputError, match=r"\+policy\.cameras\.right_wrist_0_rgb=main"):
        load(folder).adapt_to(StubSuite().spec)
    assert load(folder, cameras={"right_wrist_0_rgb": None}).spec.cameras == ("main", "wrist")


def test_a_lora_folder_plays_on_its_base(shelf, tmp_path):
    folder = shelf["lora"]
    policy = load(folder)
    assert_first_chunk_is_lerobots(policy, folder)
    bare = shutil.copytree(model_folder(folder), tmp_path / "bare")
    tensors = load_file(weights := bare / "adapter_model.safetensors")
    save_file({key: torch.zeros_like(value) for key, value in tensors.items()}, weights)
    unadapted = load(bare)
    assert unadapted.spec.weights_digest != policy.spec.weights_digest
    assert not np.array_equal(unadapted.act([noise(0)], [0]), policy.act([noise(0)], [0]))
    moved = {"base_model_name_or_path": str(tmp_path / "gone")}
    orphan = altered(folder, tmp_path / "orphan", "adapter_config.json", lambda c: c.update(moved))
    with pytest.raises(InputError, match=r"is an adapter.*base_model_name_or_path"):
        load(orphan)


@pytest.mark.parametrize(
    ("side", "key"),
    [("pre", "observation.state"), ("pre", "observation.images.image2"), ("post", "action")],
)
def test_statistics_under_another_key_are_refused(shelf, tmp_path, side, key):
    folder = shutil.copytree(shelf["act"], tmp_path / "act")
    (file,) = folder.glob(f"policy_{side}processor*.safetensors")
    save_file({k.replace(key, f"so100.{key}"): v for k, v in load_file(file).items()}, file)
    with pytest.raises(InputError, match=f"normalises {key} by MEAN_STD.*so100.{key}"):
        load(folder)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("xvla", "X-VLA"), ("lingbot_va", "LingBot-VA"), ("groot", "GR00T")]
    + [("cosmos3_edge", "Cosmos 3")] * checkpoints.is_lerobot_07(),
)
def test_types_that_would_play_wrongly_are_refused_by_name(tmp_path, kind, name):
    from lerobot.policies.factory import make_policy_config

    make_policy_config(kind, device="cpu").save_pretrained(tmp_path)
    with pytest.raises(InputError, match=f"cannot be played: it is {name}"):
        load(tmp_path)


def configured(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        settings = compose("config", ["policy.device=cpu", *overrides]).policy
    return build("policy", OmegaConf.to_container(settings), Policy)


@pytest.mark.parametrize(("key", "value"), [("num_steps", 3), ("use_amp", "true")])
def test_overrides_reach_the_config(shelf, key, value):
    folder = shelf["finetuned"]
    lerobot = ("policy=lerobot", f"policy.checkpoint={folder}")
    policy = configured(*lerobot, f"+policy.overrides.{key}={value}")
    assert_first_chunk_is_lerobots(policy, folder, **{key: value})
    assert not np.array_equal(policy.act([noise(0)], [0]), load(folder).act([noise(0)], [0]))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"num_step": 3}, "Did you mean 'num_steps'"),
        ({"num_steps": "many"}, "num_steps"),
        ({"n_action_steps": 2}, r"Set policy\.n_action_steps"),
        ({"tokenizer_max_length": 99}, "would not reach"),
    ],
)
def test_overrides_that_would_do_nothing_are_refused(shelf, overrides, message):
    with pytest.raises(InputError, match=message):
        load(shelf["base"], overrides=overrides)


def test_a_checkpoint_is_compiled_only_on_request(shelf, tmp_path):
    on = {"compile_model": True}
    folder = altered(shelf["pi05"], tmp_path / "a", "config.json", lambda c: c.update(on))
    assert_first_chunk_is_lerobots(policy := load(folder), shelf["pi05"])
    assert policy.spec.differentiable
    precision = torch.get_float32_matmul_precision()
    assert not load(folder, overrides=on).spec.differentiable
    torch.set_float32_matmul_precision(precision)  # lerobot lowers it when it compiles.


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty cache of the hub, and no hub."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


def test_the_gated_tokenizer_is_named_with_the_mend(shelf, tmp_path, request):
    def restore(settings):
        for step in settings["steps"]:
            if "tokenizer_name" in step["config"]:
                step["config"]["tokenizer_name"] = checkpoints.GATED
                step.pop("artifacts", None)

    folder = altered(shelf["pi0"], tmp_path / "pi0", "policy_preprocessor.json", restore)
    request.getfixturevalue("hub_cache")
    with pytest.raises(InputError, match=r"paligemma-3b-pt-224, which is gated.*hf auth login"):
        load(folder)


def test_a_published_rate_follows_the_hub_id_and_not_the_preset(shelf, request, monkeypatch):
    folder, name = model_folder(shelf["finetuned"]), "HuggingFaceVLA/smolvla_libero"
    cache = request.getfixturevalue("hub_cache")
    repository = cache / f"models--{name.replace('/', '--')}"
    shutil.copytree(folder, repository / "snapshots" / (commit := "a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    preset = ("policy=smolvla", "policy.n_action_steps=4")
    spec = configured(*preset).spec
    assert (spec.revision, spec.published_success) == (commit, {"libero_object": (48, 50)})
    assert configured(*preset, f"policy.checkpoint={folder}").spec.published_success == {}
    monkeypatch.chdir(cache)
    shutil.copytree(folder, name)
    assert configured(*preset).spec.published_success == {}
