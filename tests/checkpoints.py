"""Small checkpoints, made, trained and saved by lerobot itself."""

import contextlib
import json
import logging
import shutil
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

BACKBONE = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
GATED = "google/paligemma-3b-pt-224"
RENAMES = {
    "observation.images.image": "observation.images.camera1",
    "observation.images.image2": "observation.images.camera2",
}
_CHUNKS = {"chunk_size": 8, "n_action_steps": 4}
_PI = _CHUNKS | {"num_inference_steps": 2, "image_resolution": (56, 56), "dtype": "bfloat16"}
SMALL = {
    "smolvla": _CHUNKS
    | {"num_vlm_layers": 2, "num_steps": 2, "resize_imgs_with_padding": (128, 128)},
    "pi0": _PI,
    "pi05": _PI,
    "pi0_fast": {
        "chunk_size": 8,
        "n_action_steps": 8,
        "max_decoding_steps": 6,
        "validate_action_token_prefix": False,
    },
    "diffusion": {
        "down_dims": (32, 64),
        "num_inference_steps": 3,
        "horizon": 8,
        "n_action_steps": 4,
    },
    "act": {"dim_model": 32, "dim_feedforward": 64, "n_encoder_layers": 1, "use_vae": False}
    | {"chunk_size": 8, "n_action_steps": 1, "temporal_ensemble_coeff": 0.01},
    "vqbet": {"gpt_n_layer": 1, "gpt_input_dim": 32, "gpt_hidden_dim": 32, "gpt_output_dim": 32}
    | {"n_obs_steps": 2, "action_chunk_size": 3, "crop_shape": None},
    "tdmpc": {"n_gaussian_samples": 8, "n_pi_samples": 2, "n_elites": 4, "cem_iterations": 1}
    | {"mlp_dim": 16},
}

# lerobot has no setting for a pi0 of under 700 million weights. Workers load this plug-in too.
_NARROW_PI = """
from lerobot.policies.pi0 import modeling_pi0
from lerobot.policies.pi05 import modeling_pi05
from lerobot.policies.pi0_fast import modeling_pi0_fast

def narrow(module):
    whole = module.PaliGemmaForConditionalGenerationWithPiGemma

    def paligemma(config):
        sizes = {"hidden_size": 32, "intermediate_size": 64, "projection_dim": 32}
        config.vision_config.update(sizes | {"num_hidden_layers": 1, "num_attention_heads": 2})
        config.text_config.vocab_size = 49280
        return whole(config=config)

    module.PaliGemmaForConditionalGenerationWithPiGemma = paligemma
    module.get_gemma_config = lambda variant: module.GemmaConfig(32, 2, 64, 8, 1, 16)

for module in (modeling_pi0, modeling_pi05, modeling_pi0_fast):
    narrow(module)
"""
# Stands in for FAST's tokenizer of actions, of which lerobot decodes with three attributes.
_ACTION_TOKENIZER = """
import json, pathlib, shutil

class Actions:
    min_token, scale = -50, 100
    register_for_auto_class = classmethod(lambda cls, *_: None)
    from_pretrained = classmethod(lambda cls, *_, **__: cls())
    bpe_tokenizer = property(lambda self: self)

    def save_pretrained(self, folder):
        pathlib.Path(folder).mkdir(exist_ok=True)
        shutil.copy(__file__, folder)
        settings = {"auto_map": {"AutoProcessor": "actions.Actions"}}
        pathlib.Path(folder, "processor_config.json").write_text(json.dumps(settings))

    def decode(self, tokens):
        return "".join(chr(int(token) * n % 101) for token in tokens for n in range(1, 12))
"""


def is_lerobot_07():
    return not version("lerobot").startswith("0.6.")


def without_imagenet():
    """Hand lerobot a random ResNet where it would download ImageNet's. Ours must ask for none."""
    from torchvision.models import WeightsEnum, resnet18

    return mock.patch.object(
        WeightsEnum, "get_state_dict", side_effect=lambda **_: resnet18().state_dict()
    )


def install_plugin(site, name, files):
    """Lay a package out as pip would, in a folder that the caller puts on the path."""
    (site / f"{name}-1.dist-info").mkdir(parents=True)
    (site / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (site / name).mkdir()
    for file, text in files.items():
        (site / name / file).write_text(text)
    return site


class Shelf:
    """Makes each checkpoint when it is first asked for, once for all test files."""

    def __init__(self, tmp_path_factory, monkeypatch):
        self.root = tmp_path_factory.getbasetemp() / "lerobot"
        if not self.root.exists():
            install_plugin(self.root / "site", "lerobot_policy_narrow", {"__init__.py": _NARROW_PI})
        monkeypatch.syspath_prepend(self.root / "site")

    def __getitem__(self, name):
        if not (folder := self.root / name).exists():
            getattr(self, f"_{name}", lambda folder: self.save(folder, name))(folder)
        return folder

    def save(self, folder, kind, **options):
        """Save a `kind` with random weights. SmolVLM's tokenizer stands in for PaliGemma's."""
        if kind == "smolvla":
            return save(folder, kind, vlm_model_name=str(self["backbone"]), **options)
        if not kind.startswith("pi0"):
            return save(folder, kind, **options)
        __import__("lerobot_policy_narrow")
        stand_in = str(self["google"].parent / GATED)
        if kind == "pi0_fast":
            options |= {"text_tokenizer_name": stand_in, "action_tokenizer_name": str(self["fast"])}
            options |= {"trust_remote_code": True} if is_lerobot_07() else {}
        with contextlib.chdir(self.root):  # There, the name that lerobot asks for is a folder.
            save(folder, kind, **options)
        settings = folder / "policy_preprocessor.json"
        settings.write_text(settings.read_text().replace(f'"{GATED}"', json.dumps(stand_in)))
        return folder

    def _backbone(self, folder):
        """SmolVLA's own tokenizer and architecture, at a size that is quick to build."""
        from transformers import AutoConfig, AutoProcessor

        try:
            config = AutoConfig.from_pretrained(BACKBONE)
        except OSError:
            pytest.skip("the hub does not serve SmolVLA's backbone here")
        sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
        config.text_config.update(sizes | {"num_attention_heads": 2, "num_key_value_heads": 1})
        config.vision_config.update(sizes | {"num_attention_heads": 2})
        config.save_pretrained(folder)
        AutoProcessor.from_pretrained(BACKBONE).save_pretrained(folder)

    def _google(self, folder):
        from transformers import AutoTokenizer

        AutoTokenizer.from_pretrained(self["backbone"]).save_pretrained(folder.parent / GATED)

    def _fast(self, folder):
        folder.mkdir()
        (folder / "actions.py").write_text(_ACTION_TOKENIZER)
        settings = {"auto_map": {"AutoProcessor": "actions.Actions"}}
        (folder / "processor_config.json").write_text(json.dumps(settings))

    def _base(self, folder):
        """As lerobot's own base SmolVLA: three cameras, and six values of state and action."""
        cameras = ("camera1", "camera2", "camera3")
        self.save(folder, "smolvla", cameras=cameras, state_size=6, action_size=6, size=256)

    def _data(self, folder):
        """Noise, with the features of lerobot's LIBERO data set."""
        from lerobot.datasets.lerobot_dataset import LeRobotDataset

        image = {"dtype": "image", "shape": (64, 64, 3), "names": ["height", "width", "channel"]}
        sizes, rng = {"observation.state": 8, "action": 7}, np.random.default_rng(0)
        features = dict.fromkeys(RENAMES, image) | {
            key: {"dtype": "float32", "shape": (size,), "names": None}
            for key, size in sizes.items()
        }
        data = LeRobotDataset.create("local/noise", 10, features, root=folder, use_videos=False)
        for _ in range(12):
            frame = {key: rng.integers(256, size=(64, 64, 3), dtype="u1") for key in RENAMES}
            frame |= {key: rng.normal(0.1, 0.3, n).astype("f4") for key, n in sizes.items()}
            data.add_frame(frame | {"task": "pick up the milk"})
        data.save_episode()
        data.finalize()

    def _finetuned(self, folder, *options):
        """The output folder of three steps of `lerobot-train`."""
        from lerobot.scripts.lerobot_train import main

        tracker = "trackio" if is_lerobot_07() else "wandb"  # Trackio is on by default.
        command = [
            *("lerobot-train", f"--output_dir={folder}"),
            *(f"--policy.path={self['base']}", "--policy.push_to_hub=false"),
            *("--dataset.repo_id=local/noise", f"--dataset.root={self['data']}"),
            *(f"--rename_map={json.dumps(RENAMES)}", "--steps=3", "--batch_size=2"),
            *("--num_workers=0", f"--{tracker}.enable=false", *options),
        ]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("sys.argv", command)
            patch.setattr("datasets.config.HF_DATASETS_CACHE", self.root / "cache")
            patch.setattr(logging.root, "handlers", [])  # It sets logging up for a process.
            level = logging.root.level
            main()
            logging.root.setLevel(level)

    def _lora(self, folder):
        pytest.importorskip("peft")
        self._finetuned(folder, "--peft.method_type=LORA", "--policy.optimizer_lr=0.05")


@pytest.fixture
def shelf(tmp_path_factory, monkeypatch):
    pytest.importorskip("lerobot")
    return Shelf(tmp_path_factory, monkeypatch)


def model_folder(folder):
    trained = Path(folder) / "checkpoints/last/pretrained_model"
    return trained if trained.exists() else folder


def altered(source, folder, file, change):
    """Copy a checkpoint, and apply `change` to the content of one of its JSON files."""
    path = shutil.copytree(model_folder(source), folder) / file
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    return folder


def as_lerobot_loads(folder, setting, **overrides):
    """Return the policy and its processors, by the calls of `lerobot-eval`."""
    from lerobot.configs import PreTrainedConfig
    from lerobot.policies.factory import make_policy, make_pre_post_processors

    folder = model_folder(folder)
    options = [f"--{key}={value}" for key, value in overrides.items()]
    config = PreTrainedConfig.from_pretrained(folder, cli_overrides=options)
    config.pretrained_path, config.trust_remote_code = folder, True
    renames = RENAMES if "observation.images.camera1" in config.input_features else {}
    if "observation.image" in config.input_features:
        renames = {"observation.images.image": "observation.image"}
    with without_imagenet():
        policy = make_policy(config, env_cfg=setting, rename_map=renames).eval()
    steps = {"rename_observations_processor": {"rename_map": renames}}
    return policy, *make_pre_post_processors(config, str(folder), preprocessor_overrides=steps)


def save(
    folder,
    kind,
    cameras=("image", "image2"),
    state_size=8,
    action_size=7,
    size=128,
    action_stats=None,
    **options,
):
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.factory import (
        get_policy_class,
        make_policy_config,
        make_pre_post_processors,
    )

    keys = (camera if "." in camera else f"observation.images.{camera}" for camera in cameras)
    images = dict.fromkeys(keys, (3, *np.broadcast_to(size, 2).tolist()))
    inputs = {key: PolicyFeature(FeatureType.VISUAL, shape) for key, shape in images.items()}
    inputs["observation.state"] = PolicyFeature(FeatureType.STATE, (state_size,))
    options = SMALL.get(kind, {}) | options
    if "dtype" in options and is_lerobot_07():
        options["dtype"] = getattr(torch, options["dtype"])
    config = make_policy_config(
        kind,
        input_features=inputs,
        output_features={"action": PolicyFeature(FeatureType.ACTION, (action_size,))},
        device="cpu",
        **options,
    )
    shapes = dict.fromkeys(images, (3, 1, 1))
    shapes |= {"observation.state": state_size, "action": action_size}
    values = {"mean": 0.1, "std": 0.3, "min": -0.6, "max": 0.8, "q01": -0.5, "q99": 0.7}
    stats = {
        key: {name: value * torch.ones(shape) for name, value in values.items()}
        for key, shape in shapes.items()
    }
    if action_stats:
        stats["action"] = {name: torch.tensor(values) for name, values in action_stats.items()}
    torch.manual_seed(0)
    with without_imagenet():
        policy = get_policy_class(kind)(config)
    with torch.no_grad():  # Layers that start at zero would hide the frames from the actions.
        for weight in policy.parameters():
            if weight.ndim > 1 and not weight.any():
                weight.normal_(std=0.1)
    policy.save_pretrained(folder)
    for processor in make_pre_post_processors(config, dataset_stats=stats):
        processor.save_pretrained(folder)
    return folder
